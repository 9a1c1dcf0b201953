// Package broker is the workflow that owns a project's queue, leases and free blocks. It takes in all
// waiting signals, asks the planner once, and hands each decision to an activity, which Temporal
// starts only after the decision is committed.
package broker

import (
	"encoding/json"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

const (
	// historyLimit bounds the replay after a restart, and stays far below Temporal's 10,000 signals an execution.
	historyLimit = 2000
	// maxOutstanding bounds the provisions in flight, and the actions of one dispatch.
	maxOutstanding = 200
	// maxStateSize leaves room under Temporal's 2 MB limit on the payload of continue-as-new.
	maxStateSize = 1_500_000
)

// state is what a broker carries across continue-as-new.
type state struct {
	Epoch int64           `json:"epoch"`
	Plan  placement.State `json:"plan"`
	// LastID is the last ID given to a lease or a machine. IDs follow the clock, so they rise across brokers too.
	LastID int64 `json:"last_id,omitempty"`
	// Provisioning lists the leases that have not been granted yet.
	Provisioning []int64 `json:"provisioning,omitempty"`
	// Outbox has the actions that have been decided, and are not known to be done.
	Outbox []wire.Action `json:"errands,omitempty"`
	// Priorities holds those that were changed after submission, by run.
	Priorities map[string]wire.Priority `json:"priorities,omitempty"`
	// Released and Removed let late messages about what is gone be ignored.
	Released memory `json:"released"`
	Removed  memory `json:"removed"`
	// Shortfalls counts a gang's rentals that fell short.
	Shortfalls memory `json:"shortfalls"`
}

type broker struct {
	*call.Loop
	state
	project string

	// stale says that the state has changed since the last pass, and nextCheck when time alone could matter.
	stale           bool
	nextCheck       time.Time
	provisions      map[int64]workflow.CancelFunc
	abandonDispatch workflow.CancelFunc
	quotes          quoting
	// failure ends the workflow. Whatever next signals the broker starts one that recovers.
	failure error
}

// Workflow serves one project for ever.
func Workflow(ctx workflow.Context, in wire.BrokerInput) error {
	b := &broker{project: in.Project, stale: true, provisions: map[int64]workflow.CancelFunc{}}
	b.Loop = call.NewLoop(ctx, func() { b.failure = ctx.Err() })
	recovered := false
	err := workflow.SetQueryHandler(ctx, wire.SnapshotQuery, func() (*placement.State, error) {
		if !recovered {
			return nil, errors.New("the broker is recovering")
		}
		return &b.Plan, nil
	})
	if err != nil {
		return err
	}
	if err := b.load(in.Carried); err != nil {
		return err
	}
	recovered = true
	b.listen()
	for _, id := range b.Provisioning {
		b.provision(id)
	}
	return b.serve()
}

func (b *broker) serve() error {
	for b.Drain(); b.failure == nil; b.Wait() {
		if b.Full(historyLimit) {
			return b.continueAsNew()
		}
		if !b.nextCheck.IsZero() && !b.Now().Before(b.nextCheck) {
			b.stale = true
		}
		b.decide()
		b.refreshQuotes()
		b.dispatch()
		b.setAlarm()
	}
	if failure, ok := errors.AsType[*temporal.ApplicationError](b.failure); ok && failure.Type() == wire.Fenced {
		return workflow.NewContinueAsNewError(b.Ctx, wire.BrokerWorkflow, wire.BrokerInput{Project: b.project})
	}
	return b.failure
}

// load takes up the carried state, or else recovers one. Signals wait meanwhile, so nothing is granted early.
func (b *broker) load(carried json.RawMessage) error {
	if carried != nil {
		return call.Unpack(carried, &b.state)
	}
	broker := wire.BrokerEpoch{Project: b.project, Epoch: b.Now().UnixMicro()}
	recovery, err := call.Do(b.Ctx, call.Brief("fleets, leases and queue, from SQL"), wire.Recover, broker)
	if err != nil {
		return err
	}
	b.Epoch, b.Plan, b.Provisioning, b.Priorities = recovery.Epoch, recovery.State, recovery.Unstarted, recovery.Priorities
	for _, lease := range b.Plan.Leases() {
		b.LastID = max(b.LastID, lease.ID)
	}
	for _, id := range recovery.Evicting { // the drain's own signal, if it is still to come, is no news
		b.evictFrom(id)
	}
	return nil
}

// continueAsNew follows a drain with nothing in between that yields, so no signal is lost. Activities
// in flight are not waited for: the next execution repeats them.
func (b *broker) continueAsNew() error {
	carried, err := call.Pack(b.state)
	if err != nil {
		return err
	}
	return workflow.NewContinueAsNewError(b.Ctx, wire.BrokerWorkflow, wire.BrokerInput{Project: b.project, Carried: carried})
}

func (b *broker) brokerEpoch() wire.BrokerEpoch {
	return wire.BrokerEpoch{Project: b.project, Epoch: b.Epoch}
}

func (b *broker) newID() int64 {
	b.LastID = max(b.LastID+1, b.Now().UnixMicro())
	return b.LastID
}

// decide runs the planner if anything has changed, and carries out its plan.
func (b *broker) decide() {
	if !b.stale {
		return
	}
	for b.stale {
		room := maxOutstanding - len(b.Provisioning) - b.unordered()
		if room <= 0 {
			b.nextCheck = time.Time{} // the end of a provision or a dispatch is what ends this wait
			return
		}
		plan := placement.Decide(&b.Plan, b.Now(), room)
		b.apply(plan)
		b.stale, b.nextCheck, b.quotes.wants = plan.More, plan.NextCheck, plan.WantQuotes
	}
	workflow.SetCurrentDetails(b.Ctx, b.details())
}

func (b *broker) apply(plan placement.Plan) {
	for _, lease := range plan.Leases {
		lease.ID = b.newID()
		b.Plan.AddLease(lease)
		b.Provisioning = append(b.Provisioning, lease.ID)
		b.provision(lease.ID)
	}
	for _, denial := range plan.Denied {
		b.Plan.Dequeue(denial.Request.Key)
		b.deny(denial.Request, b.quotes.explain(denial)+" To wait in the queue instead, add `retry: no-capacity` or pass --retry=no-capacity.")
	}
	for _, eviction := range plan.Evict {
		b.evict(eviction.Lease, eviction.For, "It was preempted by a run of higher priority")
	}
	b.Plan.KeepHolds(plan.Holds)
	for _, retirement := range plan.Retire {
		b.retire(retirement)
	}
	for _, rental := range plan.Rentals {
		b.rent(rental)
	}
}

// setAlarm arms the broker's one timer, which is idle unless the planner or a cloud needs another look.
func (b *broker) setAlarm() {
	if due := b.quotes.next(); !due.IsZero() && (b.nextCheck.IsZero() || due.Before(b.nextCheck)) {
		b.Alarm(due, "look at the clouds' offers again")
		return
	}
	b.Alarm(b.nextCheck, "next change that time alone brings")
}
