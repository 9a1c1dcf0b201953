package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/wire"
)

var recordRelease = flag.String("fixtures.record", "", "record the fixtures of this `release`, such as v1.2.0")

const fixtureServerYML = `
projects:
  - name: main
  - name: renter
    backends: [{type: custom, name: loopback, task_queue: fixtures}]
hooks:
  - {point: admit, activity: Admit, task_queue: fixtures, projects: [renter]}
  - {point: before_start, activity: BeforeStart, task_queue: fixtures, projects: [renter]}
  - {point: after_finish, activity: AfterFinish, task_queue: fixtures, projects: [renter]}
`

func TestRecordFixtures(t *testing.T) {
	if *recordRelease == "" {
		t.Skip("-fixtures.record names no release")
	}
	require.Regexp(t, `^v\d+\.\d+\.\d+$`, *recordRelease)
	dir := filepath.Join(releasesDir, *recordRelease)
	require.NoError(t, os.MkdirAll(releasesDir, 0o755))
	require.NoError(t, os.Mkdir(dir, 0o755), "a release's fixtures are never recorded again: mend the code that fails them")
	t.Cleanup(func() {
		if t.Failed() {
			_ = os.RemoveAll(dir) // half a set would pass for a whole one
		}
	})
	for _, db := range databases {
		recordDataFolder(t, dir, db)
	}

	r := berthtest.Start(t, berthtest.Options{ServerYML: fixtureServerYML, Args: []string{"--sweep-interval", "1s"}})
	temporal := r.Temporal()
	f := newTestFleet(t, r, "lab", 2, 2)
	f.Apply(f.config().With("preemption", true).With("reserve_after", "1h"))
	playTasks(f, temporal)
	playService(t, f)
	playScaling(t, f)
	playExperiments(f)
	playLargeGang(t, r)
	playRenting(t, r, temporal)
	playContinuations(t, f, temporal)
	r.CLI("fleet", "delete", "-y", "lab")
	saveHistories(t, r, "", filepath.Join(dir, "histories"))
	saveHistories(t, playVolume(t), "WorkflowType = '"+wire.VolumeWorkflow+"'", filepath.Join(dir, "histories"))
}

func playTasks(f *testFleet, temporal client.Client) {
	f.start(berthtest.Task("retried", `[ $BERTH_ATTEMPT = 2 ]`).GPUs(1).With("retry", true))
	f.start(berthtest.Task("overrun", "sleep 600").GPUs(1).With("max_duration", "1s"))
	f.start(berthtest.Task("denied", "true").GPUs(8))
	f.start(berthtest.Task("gave-up", "true").GPUs(8).With("retry", berthtest.Config{"duration": "1s"}))
	f.start(berthtest.Task("gang", `[ $BERTH_NODE_RANK = 0 ] || sleep 600`, `[ $BERTH_ATTEMPT = 2 ]`).GPUs(2).With("nodes", 2).With("retry", true).
		With("startup_order", "workers-first").With("stop_criteria", "master-done"))
	f.Reach("retried", api.RunDone)
	f.Reach("gang", api.RunDone)

	f.start(f.HoldTask("preempted").GPUs(2).With("nodes", 2).With("retry", "always"))
	f.AwaitStarts("preempted", 2)
	f.start(berthtest.Task("promoted", "true").GPUs(1).Queued())
	f.CLI("priority", "promoted", "90")
	f.AwaitStarts("preempted", 4)
	f.Restart()
	require.NoError(f.t, temporal.TerminateWorkflow(f.t.Context(), mainBroker, "", "fixture"))
	f.CLI("fleet", "drain", "lab", "--evict")
	f.Reach("preempted", api.RunPending)
	f.CLI("fleet", "undrain", "lab")
	f.AwaitStarts("preempted", 6)
	require.NoError(f.t, f.hosts[0].Reboot())
	f.AwaitStarts("preempted", 8)
	require.NoError(f.t, temporal.CancelWorkflow(f.t.Context(), f.Run("preempted").WorkflowID, ""))
	f.Reach("preempted", api.RunTerminated)

	require.NoError(f.t, temporal.TerminateWorkflow(f.t.Context(), f.occupy("reaped", 1).WorkflowID, "", "fixture"))
	f.Reach("reaped", api.RunTerminated)
	f.start(berthtest.Task("scheduled", "true").GPUs(1).With("schedule", berthtest.Config{"cron": "0 0 1 1 *"}))
	f.CLI("retry", "scheduled")
	f.Until("its round", func() bool { return strings.Contains(f.CLI("event", "--run", "scheduled"), "This trigger ended") })
}

func playService(t *testing.T, f *testFleet) {
	for revision, version := range []string{"old", "new"} {
		f.Apply(siteService(t, f.Rig, "service", version).GPUs(1).With("replicas", 2).With("retry", "always"), "-d")
		awaitReplicas(f.Rig, "service", revision+1, 2)
	}
	f.CLI("stop", "-y", "--wait", "service")
}

// playContinuations has a running run and the broker, with a lease and a queue, carry their state into new executions.
func playContinuations(t *testing.T, f *testFleet, temporal client.Client) {
	f.start(f.HoldTask("continued").GPUs(2).With("nodes", 2))
	f.AwaitStarts("continued", 2)
	f.start(berthtest.Task("behind", "true").GPUs(1).Queued())
	for id, signal := range map[string]string{f.Run("continued").WorkflowID: string(wire.Reprioritise), mainBroker: string(wire.Capacity)} {
		first := describeWorkflow(t, temporal, id).GetExecution().GetRunId()
		for describeWorkflow(t, temporal, id).GetExecution().GetRunId() == first {
			for range 50 {
				require.NoError(t, temporal.SignalWorkflow(t.Context(), id, "", signal, wire.None{}))
			}
		}
	}
	f.Release("continued")
	f.Reach("behind", api.RunDone)
}

// saveHistories writes every execution that a query finds, open ones too, but only the first of each kind of backend call.
func saveHistories(t *testing.T, r *berthtest.Rig, query, dir string) {
	time.Sleep(3 * time.Second) // Temporal lists a workflow a second or so late
	temporal := r.Temporal()
	listed, err := temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000, Query: query})
	require.NoError(t, err)
	require.Empty(t, listed.GetNextPageToken())
	hostname, err := os.Hostname()
	require.NoError(t, err)
	anonymous := strings.NewReplacer("@"+hostname, "@host", `"`+hostname+":", `"host:`)
	counts := map[string]int{}
	for _, info := range listed.GetExecutions() {
		id := info.GetExecution().GetWorkflowId()
		parts := strings.Split(id, "/")
		name := strings.Join(parts[:max(len(parts)-1, 2)], "-") // without its random part
		if counts[name]++; counts[name] > 1 && info.GetType().GetName() == wire.BackendCallWorkflow {
			continue
		}
		text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(readHistory(t, temporal, id, info.GetExecution().GetRunId()))
		require.NoError(t, err)
		writeFixture(t, r, filepath.Join(dir, fmt.Sprintf("%s-%d.json.gz", name, counts[name])), []byte(anonymous.Replace(string(text))))
	}
}
