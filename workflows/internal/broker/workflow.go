// Package broker is the workflow that owns a project's or a pool's queue, leases and free blocks. It takes in all waiting signals,
// asks the planner once, records the decision, and hands its parts to activities, which Temporal starts only after the
// decision is committed.
//
// What plan.go works out is recorded and never replayed, so it may change freely. The rest is replayed, and a change to
// what it does needs a workflow.GetVersion.
package broker

import (
	"encoding/json"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

const (
	// historyLimit bounds the replay after a restart, and stays far below Temporal's 10,000 signals an execution.
	historyLimit = 2000
	// maxOutstanding bounds the provisions and actions that are decided and not yet done.
	maxOutstanding = 200
	// maxCarried leaves room under Temporal's 2 MB limit on the payload of continue-as-new.
	maxCarried = 2_050_000
)

// carried is what a broker takes into its next execution. Histories hold it.
type carried struct {
	Epoch int64       `json:"epoch"`
	State state.State `json:"plan"`
	// LastID is the last ID given to a lease or a machine. IDs follow the clock, so they rise across brokers too.
	LastID int64 `json:"last_id,omitempty"`
	// Provisioning lists the leases that have not been granted yet.
	Provisioning []int64 `json:"provisioning,omitempty"`
	// Outbox has the actions that have been decided, and are not known to be done.
	Outbox []wire.Action `json:"errands,omitempty"`
	// Filled are the fleets that SQL has been told have reached their targets.
	Filled []wire.FilledFleet `json:"filled,omitempty"`
	// Priorities, by run, correct a request that was overtaken by a change of its priority.
	Priorities recent[wire.Priority] `json:"recent_priorities"`
	// Released and Removed let late messages about what is gone be ignored.
	Released recent[int64] `json:"released"`
	Removed  recent[int64] `json:"removed"`
	// Shortfalls counts a gang's rentals that fell short.
	Shortfalls recent[int64] `json:"shortfalls"`
}

type broker struct {
	*call.Loop
	carried
	project string
	planner plannerFunc

	// stale says that the state has changed since the last pass, and nextCheck when time alone could matter.
	stale     bool
	nextCheck time.Time
	// arrivals are the requests that are new since the last pass.
	arrivals        []placement.Key
	provisions      map[int64]workflow.CancelFunc
	abandonDispatch workflow.CancelFunc
	quotes          quoting
	// failure ends the workflow. Whatever next signals the broker starts one that recovers.
	failure error
}

// Workflow serves one project, or the projects of one pool.
func Workflow(ctx workflow.Context, in wire.BrokerInput) error { return run(ctx, in, planner.Decide) }

func run(ctx workflow.Context, in wire.BrokerInput, decide plannerFunc) error {
	b := &broker{project: in.Project, planner: decide, stale: true, provisions: map[int64]workflow.CancelFunc{}}
	b.Loop = call.NewLoop(ctx, func() { b.failure = ctx.Err() })
	recovered := false
	if err := b.answerQueries(ctx, &recovered); err != nil {
		return err
	}
	if err := b.load(in.Carried); failedAs(err, wire.NoProject) { // its project has joined a pool, or its pool is empty
		return nil
	} else if err != nil {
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
		if b.due(b.nextCheck) {
			b.stale = true
		}
		b.decide()
		if b.beginRequote() {
			b.decide()
		}
		b.dispatch()
		b.setAlarm()
	}
	if errors.Is(b.failure, errReload) || failedAs(b.failure, wire.Fenced) {
		return workflow.NewContinueAsNewError(b.Ctx, wire.BrokerWorkflow, wire.BrokerInput{Project: b.project})
	}
	return b.failure
}

// errReload ends an execution, for one that recovers.
var errReload = errors.New("the broker was asked to recover from SQL")

func failedAs(err error, errorType string) bool {
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	return ok && failure.Type() == errorType
}

// load takes up the carried state, or else recovers one. Signals wait meanwhile, so nothing is granted early.
func (b *broker) load(packed json.RawMessage) error {
	if packed != nil {
		return call.Unpack(packed, &b.carried)
	}
	proposed := wire.BrokerEpoch{Project: b.project, Epoch: b.Now().UnixMicro()}
	recovery, err := call.Do(b.Ctx, call.Brief("fleets, leases and queue, from SQL"), wire.Recover, proposed)
	if err != nil {
		return err
	}
	b.Epoch, b.State, b.Provisioning, b.LastID = recovery.Epoch, recovery.State, recovery.Unstarted, recovery.State.LastLeaseID()
	for lease := range b.State.EachLease {
		if lease.Evicting { // an eviction is stored before it is signalled, so its run may not have heard
			b.announceEviction(lease.ID)
		}
	}
	for _, id := range recovery.Evicting { // the drain's own signal, if it is still to come, is no news
		b.evictFrom(id)
	}
	for _, host := range b.State.Hosts() {
		b.evictFromBadGPUs(host)
	}
	return nil
}

// continueAsNew follows a drain with nothing in between that yields, so no signal is lost. Activities
// in flight are not waited for: the next execution repeats them.
func (b *broker) continueAsNew() error {
	packed, err := call.Pack(b.carried)
	if err != nil {
		return err
	}
	if len(packed) > maxCarried {
		packed = nil // a burst that no pass has trimmed yet; SQL has all of it
	}
	return workflow.NewContinueAsNewError(b.Ctx, wire.BrokerWorkflow, wire.BrokerInput{Project: b.project, Carried: packed})
}

func (b *broker) brokerEpoch() wire.BrokerEpoch {
	return wire.BrokerEpoch{Project: b.project, Epoch: b.Epoch}
}

// due reports whether a time is set and has come.
func (b *broker) due(at time.Time) bool { return !at.IsZero() && !b.Now().Before(at) }

// decide runs the planner if anything has changed, and carries out its decisions.
func (b *broker) decide() {
	if !b.stale {
		return
	}
	for b.stale && b.failure == nil {
		b.noteFilled()
		room := maxOutstanding - len(b.Provisioning) - len(b.Outbox)
		if room <= 0 {
			b.nextCheck = time.Time{} // the end of a provision or a dispatch is what ends this wait
			return
		}
		var decision wire.Decision
		recorded := workflow.SideEffect(b.Ctx, func(workflow.Context) any { return b.plan(room) })
		if b.failure = recorded.Get(&decision); b.failure == nil {
			b.carryOut(decision)
		}
	}
	workflow.SetCurrentDetails(b.Ctx, b.details())
}

func (b *broker) carryOut(d wire.Decision) {
	b.State.Apply(d.Decision)
	b.LastID, b.stale, b.nextCheck = max(b.LastID, d.LastID), d.More, d.NextCheck
	b.provisionGrants(d.Grants)
	for _, grant := range d.Grants {
		b.Provisioning = append(b.Provisioning, grant.Lease)
		if lease, _ := b.State.Lease(grant.Lease); lease.SweepSeq > 0 { // a sweep's request leaves the queue with its last point
			b.Released.put(grant.Key.String(), max(int64(lease.SweepSeq), b.Released.get(grant.Key.String())))
		}
	}
	for _, denial := range d.Denials {
		b.announceDenial(denial)
	}
	for _, eviction := range d.Evictions {
		b.announceEviction(eviction.Lease)
	}
	b.noteFilled() // ahead of the retirements, or a successor would rent those machines again
	for _, retirement := range d.Retirements {
		b.Outbox = append(b.Outbox, wire.Action{Retire: &wire.Retirement{InstanceID: retirement.Host, Reason: retirement.Reason}})
	}
	for _, rental := range d.Rentals {
		b.rent(rental)
	}
	if !d.More {
		b.arrivals = nil
		b.followQuotes(d)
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
