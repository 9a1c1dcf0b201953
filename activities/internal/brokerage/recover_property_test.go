package brokerage_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
	"github.com/berth-run/berth/internal/testkit/statetest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows"
)

// lab runs a real broker with its real activities, and plays its runs, its admins and its rented machines at random.
type lab struct {
	*rig
	*rand.Rand
	live *state.State
	// attempts counts each run's.
	attempts map[string]int
	seen     *coverage
}

// coverage counts the situations that the property was checked in.
type coverage struct{ evicting, restarted, reprioritised, shrunk, midSweep int }

func pick[T any](l *lab, choices ...T) T { return choices[l.IntN(len(choices))] }

var offer = placement.Quote{
	Fleet: "cloud", OfferKey: "only", Host: placement.Host{Backend: "aws", Price: 1, Blocks: 1, Hardware: placement.Hardware{CPUs: 1}},
}

// brokerOnly registers the broker alone, since the lab plays the other workflows.
type brokerOnly struct{ worker.Worker }

func (w brokerOnly) RegisterWorkflowWithOptions(definition any, options workflow.RegisterOptions) {
	if options.Name != wire.BrokerWorkflow {
		definition = func(ctx workflow.Context) error { return workflow.Await(ctx, func() bool { return false }) }
	}
	w.Worker.RegisterWorkflowWithOptions(definition, options)
}

func (l *lab) startWorker() {
	w := worker.New(l.Workflows.Temporal, wire.TaskQueue, worker.Options{DeadlockDetectionTimeout: time.Minute})
	workflows.Register(brokerOnly{w})
	w.RegisterActivityWithOptions(l.Recover, activity.RegisterOptions{Name: string(wire.Recover)})
	w.RegisterActivityWithOptions(l.Provision, activity.RegisterOptions{Name: string(wire.Provision)})
	w.RegisterActivityWithOptions(l.ProvisionAll, activity.RegisterOptions{Name: string(wire.ProvisionAll)})
	w.RegisterActivityWithOptions(l.Dispatch, activity.RegisterOptions{Name: string(wire.Dispatch)})
	w.RegisterActivityWithOptions(func(_ context.Context, search wire.OfferSearch) (wire.FoundOffers, error) {
		return wire.FoundOffers{Quotes: placement.QuoteTable{offer}, Shapes: slices.Repeat([]wire.Quoted{{Quotes: []int{0}}}, len(search.Wants))}, nil
	}, activity.RegisterOptions{Name: string(wire.FindOffers)})
	require.NoError(l.t, w.Start())
	l.t.Cleanup(func() {
		w.Stop()
		require.NoError(l.t, l.Workflows.Temporal.TerminateWorkflow(context.Background(), wire.BrokerID(l.project), "", "the test is over"))
	})
}

// settle waits until the broker has nothing left to do, and takes its state.
func (l *lab) settle() {
	require.NoError(l.t, berthtest.Poll("the broker to settle", func() bool {
		described, err := l.Workflows.Temporal.DescribeWorkflowExecution(l.t.Context(), wire.BrokerID(l.project), "")
		if err != nil || described.GetPendingWorkflowTask() != nil || len(described.GetPendingActivities()) > 0 {
			return false
		}
		l.live, err = l.Workflows.Snapshot(l.t.Context(), l.project)
		return err == nil
	}))
}

func (l *lab) report(runID string, report wire.RunReport) {
	report.RunID, report.Project, report.Standing.Status, report.Version = runID, l.project, api.RunPending, int64(store.Now())
	_, err := l.Report(l.t.Context(), report)
	require.NoError(l.t, err)
}

func (l *lab) step() {
	leases, queue, hosts := l.live.Leases(), l.live.Requests(), l.live.Hosts()
	switch n := l.IntN(14); {
	case n < 2 && len(leases) > 0:
		l.endAttempt(pick(l, leases...).Request)
	case n < 5 && len(leases) > 0:
		l.beginAttempt(pick(l, leases...))
	case n == 5 && len(queue) > 0:
		l.reprioritise(pick(l, queue...))
	case n == 6 && len(leases) > 0:
		l.reprioritise(pick(l, leases...).Request)
	case n > 6 && n < 10:
		l.changeHost(pick(l, hosts...))
	default:
		l.submit()
	}
}

func (l *lab) submit() {
	sweep := pick(l, nil, nil, &spec.Sweep{Count: 1 + l.IntN(4), MaxRunning: 1 + l.IntN(2)})
	keys := fmt.Sprintf("fleets: [lab]\npriority: %d\nnodes: %d\nresources: {cpu: %d}\nretry: no-capacity\nmax_duration: %s",
		l.runs+l.IntN(3), pick(l, 1, 1, 2), pick(l, 1, 2), pick(l, "1h", "off"))
	if sweep != nil {
		keys += fmt.Sprintf("\nsweep: {count: %d, max_running: %d}", sweep.Count, sweep.MaxRunning)
	}
	run, request := l.createRun(keys)
	if sweep != nil {
		request.Sweep = &placement.Sweep{ID: run.ID, MaxRunning: sweep.MaxRunning, Points: sweep.Count}
	}
	l.report(run.ID, wire.RunReport{Demands: demandOf(request)})
}

// endAttempt gives a lease back, and sometimes joins the queue again.
func (l *lab) endAttempt(request placement.Request) {
	demands := []wire.Demand{{Key: request.Key, Seq: wire.LastSeq}}
	if l.IntN(2) == 0 {
		request.Seq, request.Queued = request.Seq+2, store.Now().Time()
		demands = demandOf(request)
	}
	l.report(request.Key.Run, wire.RunReport{Demands: demands})
}

// beginAttempt starts a job on a lease, which may have had one before.
func (l *lab) beginAttempt(lease placement.Lease) {
	run := lease.Request.Key.Run
	if !slices.Contains(l.recoverAt(0).Unstarted, lease.ID) {
		l.report(run, wire.RunReport{Restarted: []int64{lease.ID}})
		l.settle() // so that no lease begins between the broker's time for this and the job's
		l.seen.restarted++
	}
	l.attempts[run]++
	job := store.Job{ID: store.NewID(), RunID: run, Attempt: l.attempts[run], LeaseID: lease.ID, InstanceID: lease.Nodes[0].Host}
	_, err := l.Store.BeginJob(l.t.Context(), l.project, job, nil)
	require.NoError(l.t, err)
}

func (l *lab) reprioritise(request placement.Request) {
	run, err := l.Store.SetPriority(l.t.Context(), request.Key.Run, l.IntN(20))
	require.NoError(l.t, err)
	l.report(run.ID, wire.RunReport{Priority: &wire.Priority{Value: run.Priority, Version: run.PriorityVersion}})
	l.seen.reprioritised++
}

// changeHost takes a rented machine a step through its life, and drains or opens any other.
func (l *lab) changeHost(h placement.Host) {
	instance, err := l.Store.EditInstance(l.t.Context(), h.ID, func(i *store.Instance) (string, error) {
		switch {
		case !i.Rented():
			i.Drained = !i.Drained && l.IntN(3) == 0
			i.Evicting = i.Drained && l.IntN(2) == 0
		case i.Status == api.InstanceProvisioning:
			i.Status = api.InstanceReady
		default:
			i.Status, i.TerminatedAt = api.InstanceTerminated, store.Now()
		}
		return "", nil
	})
	require.NoError(l.t, err)
	require.NoError(l.t, l.Workflows.Announce(l.t.Context(), instance))
}

// afresh is a state without what a recovery need not keep: holds, set-asides, quotes and idle timers. All shapes get the one offer.
func afresh(s *state.State, now time.Time) *state.State {
	out := new(state.State)
	for _, f := range s.FleetEntries() {
		if out.PutFleet(f.Fleet); f.Filled {
			out.MarkFilled(f.Name)
		}
	}
	for _, h := range s.Hosts() {
		h.IdleSince = now
		out.PutHost(h, now)
	}
	for _, lease := range s.Leases() {
		out.AddLease(lease)
	}
	for _, request := range s.Requests() {
		out.Enqueue(request)
	}
	statetest.QuoteAll(out, []placement.Quote{offer}, now)
	return out
}

// future lists a state's decisions while its leases end one by one, and an urgent run arrives before each.
func future(s *state.State, now time.Time, urgent *placement.Shape) []placement.Decision {
	var decisions []placement.Decision
	s, ids := afresh(s, now), &planner.Sequence{Last: now.UnixMicro()}
	for i, lease := range append([]placement.Lease{{}}, s.Leases()...) {
		s.RemoveLease(lease.ID, now)
		s.Enqueue(placement.Request{Key: placement.Key{Run: "urgent", Replica: i}, Priority: 100, Submitted: now, Queued: now, Wait: true, Shape: urgent})
		plan := planner.Decide(s, now, placement.Unlimited, nil)
		decisions = append(decisions, plan.Decision(s, now, ids))
		s.Apply(decisions[i])
	}
	return decisions
}

func (l *lab) check(urgent *placement.Shape) {
	recovered, now := &l.recoverAt(0).State, store.Now().Time()
	require.Equal(l.t, future(l.live, now, urgent), future(recovered, now, urgent))
	keys := func(s *state.State) (order []string) {
		for _, r := range s.Requests() {
			order = append(order, fmt.Sprint(r.Key, r.Seq, r.Priority, r.PriorityVersion, r.Project, r.Sweep))
		}
		for _, lease := range s.Leases() {
			order = append(order, fmt.Sprint(lease.ID, lease.Nodes, lease.Request.Key, lease.Request.Priority, lease.Evicting, lease.EvictedFor, lease.Request.Sweep, lease.SweepSeq))
		}
		return order
	}
	require.Equal(l.t, keys(l.live), keys(recovered))
	if len(l.live.LeasesWhere(func(lease *placement.Lease) bool { return lease.Evicting })) > 0 {
		l.seen.evicting++
	}
	if slices.ContainsFunc(l.live.Requests(), func(r placement.Request) bool { return r.NewPoints() > 0 && l.live.PointsRunning(r.Key.Run) > 0 }) {
		l.seen.midSweep++
	}
	if l.live.FleetEntries()[0].Filled && len(l.live.Hosts()) == 2 {
		l.seen.shrunk++
	}
}

func TestARecoveredStateDecidesAsTheLiveOneDoes(t *testing.T) {
	var seen coverage
	seed := uint64(0)
	eachStore(t, func(t *testing.T, _ storetest.Database, newRig func(*testing.T) *rig) {
		for range 2 {
			seed++
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				l := &lab{rig: newRig(t), Rand: rand.New(rand.NewPCG(seed, 0)), attempts: map[string]int{}, seen: &seen}
				l.applyFleet(&spec.Fleet{Type: spec.TypeFleet, Name: "lab", Placement: spec.PlacementCluster, Preemption: true},
					sshtest.Start(t, sshtest.Config{}), sshtest.Start(t, sshtest.Config{}))
				l.applyFleet(parse(t, "{type: fleet, name: cloud, nodes: {min: 0, target: 1, max: 2}, idle_duration: 1h}").Fleet)
				urgent := placement.ShapeOf(parse(t, "{type: task, commands: [x], fleets: [lab]}").Run, false)
				l.startWorker()
				require.NoError(t, signals.ToBroker(t.Context(), l.Workflows, l.project, wire.Capacity, wire.Holdings{}))
				l.settle()
				for range 40 {
					l.step()
					l.settle()
					l.check(urgent)
				}
			})
		}
	})
	require.Positive(t, min(seen.evicting, seen.restarted, seen.reprioritised, seen.shrunk, seen.midSweep), "%+v", seen)
}
