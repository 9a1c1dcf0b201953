package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// wedge puts in a workflow's place one that no worker can run, whose task therefore fails for ever as after a panic.
func wedge(t *testing.T, temporal client.Client, id string) {
	_, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{
		ID: id, TaskQueue: wire.TaskQueue, WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING,
	}, "OfALaterRelease")
	require.NoError(t, err)
}

func fetch(r *berthtest.Rig, path string) string {
	return string(r.Send(http.MethodGet, path, nil).Body)
}

func TestAStuckBrokerIsReportedAndReplaced(t *testing.T) {
	t.Parallel()
	for name, stick := range map[string]func(*testing.T, client.Client){
		"its task fails": func(t *testing.T, temporal client.Client) { wedge(t, temporal, mainBroker) },
		"an activity fails": func(t *testing.T, temporal client.Client) { // the provision of a run that SQL does not have
			request := placement.Request{Key: placement.Key{Run: "unknown"}, Seq: 1, Shape: placement.ShapeOf(&spec.Run{Type: spec.TypeTask}, true)}
			demand := wire.Demand{Key: request.Key, Seq: 1, Request: &request}
			require.NoError(t, temporal.SignalWorkflow(t.Context(), mainBroker, "", string(wire.Request), demand))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := berthtest.Start(t, berthtest.Options{LocalBlocks: 2, Args: []string{"--sweep-interval", "1s"}})
			r.Hold("holder")
			r.Reach("holder", api.RunRunning)
			wholeHost := berthtest.Config{"cpu": berthtest.Get[api.Fleet](r, "fleets/local").Instances[0].CPUs}
			r.Submit(berthtest.Task("waiter", "true").With("resources", wholeHost).Queued())
			r.Reach("waiter", api.RunPending)
			require.Contains(t, fetch(r, "/metrics"), `berth_stuck_workflows{kind="broker",project="main"} 0`)

			stick(t, r.Temporal())
			r.Until("the metric", func() bool {
				return strings.Contains(fetch(r, "/metrics"), `berth_stuck_workflows{kind="broker",project="main"} 1`)
			})
			require.ErrorContains(t, r.Healthy(), "broker is stuck")
			r.Until("its successor", func() bool {
				return strings.Contains(fetch(r, "/metrics"), `berth_broker_replacements_total{project="main"} 1`)
			})
			r.Release("holder")
			require.Equal(t, 1, r.Reach("holder", api.RunDone).Attempt)
			r.Reach("waiter", api.RunDone)
			r.Until("health", func() bool { return r.Healthy() == nil })
		})
	}
}

func TestAStuckRunIsReportedUntilItsWorkflowIsTerminated(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1, Args: []string{"--sweep-interval", "1s"}})
	temporal, id := r.Temporal(), r.Hold("holder").WorkflowID
	wedge(t, temporal, id)
	r.Until("/healthz to say so", func() bool { return fetch(r, "/healthz") == "ok\nstuck runs: 1\n" })
	require.Contains(t, fetch(r, "/metrics"), `berth_stuck_workflows{kind="run",project="main"} 1`)
	why := berthtest.Get[api.Why](r, "runs/holder/why")
	require.Equal(t, api.WhyStuck, why.Code)
	require.Contains(t, why.Message, "OfALaterRelease")

	require.NoError(t, temporal.TerminateWorkflow(t.Context(), id, "", "test"))
	r.Reach("holder", api.RunTerminated)
	r.Until("/healthz to clear", func() bool { return fetch(r, "/healthz") == "ok\n" })
}
