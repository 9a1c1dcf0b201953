package broker_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/temporal/connect"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/broker"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

// lowestFirst is a planner that serves the queue in the opposite order of priority.
func lowestFirst(s *state.State, now time.Time, limit int, word planner.Wording) planner.Plan {
	inverted := s.Clone()
	for _, request := range s.Requests() {
		request.Priority = -request.Priority
		inverted.Enqueue(request)
	}
	return planner.Decide(inverted, now, limit, word)
}

// liveBroker is a broker on a real Temporal server, with a host of two blocks.
type liveBroker struct {
	*signals.Client
	t *testing.T
}

// serve starts a worker that has no workflow in its cache, and so must replay.
func (b liveBroker) serve(definition func(workflow.Context, wire.BrokerInput) error) (stop func()) {
	worker.PurgeStickyWorkflowCache()
	w := worker.New(b.Temporal, wire.TaskQueue, worker.Options{StickyScheduleToStartTimeout: time.Second, DeadlockDetectionTimeout: time.Minute})
	w.RegisterWorkflowWithOptions(definition, workflow.RegisterOptions{Name: wire.BrokerWorkflow})
	w.RegisterActivityWithOptions(func(context.Context, wire.BrokerEpoch) (recovery wire.Recovery, _ error) {
		recovery.State.PutFleet(placement.Fleet{Name: "lab", Version: 1})
		return recovery, nil
	}, activity.RegisterOptions{Name: string(wire.Recover)})
	w.RegisterActivityWithOptions(func(context.Context, wire.Provisioning) (wire.Provisioned, error) {
		return wire.Provisioned{}, nil
	}, activity.RegisterOptions{Name: string(wire.Provision)})
	w.RegisterActivityWithOptions(func(_ context.Context, all []wire.Provisioning) ([]wire.Provisioned, error) {
		return make([]wire.Provisioned, len(all)), nil
	}, activity.RegisterOptions{Name: string(wire.ProvisionAll)})
	require.NoError(b.t, w.Start())
	return w.Stop
}

// holders returns the runs that have leases, oldest first, and the whole state.
func (b liveBroker) holders() (runs []string, encoded string) {
	var snapshot *state.State
	require.NoError(b.t, berthtest.Poll("the broker's state", func() bool {
		var err error
		snapshot, err = b.Snapshot(b.t.Context(), "main")
		return err == nil
	}))
	for _, lease := range snapshot.Leases() {
		runs = append(runs, lease.Request.Key.Run)
	}
	text, err := json.Marshal(snapshot)
	require.NoError(b.t, err)
	return runs, string(text)
}

func (b liveBroker) release(run string) {
	require.NoError(b.t, b.SignalDemand(b.t.Context(), "main", wire.Demand{Key: placement.Key{Run: run}, Seq: wire.LastSeq}))
}

// The other planner would have made as many provisions, which is all that the SDK compares.
func TestAHistoryReplaysToTheSameStateUnderAnotherPlanner(t *testing.T) {
	temporal, err := connect.Dial(t.Context(), connect.Endpoint{Address: berthtest.StartTemporal(t), Namespace: "default"}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer temporal.Close()
	b := liveBroker{Client: &signals.Client{Temporal: temporal, BrokerOf: func(_ context.Context, project string) (string, error) { return project, nil }}, t: t}

	stop := b.serve(broker.Workflow)
	for priority, run := range []string{"lowest", "low", "middle", "high", "higher", "highest"} {
		request := placement.Request{Key: placement.Key{Run: run}, Seq: 1, Priority: priority, Wait: true, Shape: shapeOf(t, ""), Submitted: virtual.Epoch, Queued: virtual.Epoch}
		require.NoError(t, b.SignalDemand(t.Context(), "main", wire.Demand{Key: request.Key, Seq: 1, Request: &request}))
	}
	require.NoError(t, signals.ToBroker(t.Context(), b.Client, "main", wire.Capacity, wire.Holdings{Hosts: []wire.HostUpdate{{Host: labHost("a", 2)}}}))
	runs, _ := b.holders()
	require.Equal(t, []string{"highest", "higher"}, runs)
	b.release("highest")
	runs, recorded := b.holders()
	require.Equal(t, []string{"higher", "high"}, runs)
	stop()

	defer b.serve(broker.WorkflowWith(lowestFirst))()
	_, replayed := b.holders()
	require.JSONEq(t, recorded, replayed)
	b.release("higher")
	runs, _ = b.holders()
	require.Equal(t, []string{"high", "lowest"}, runs, "the new planner takes over at the next decision")
}
