package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestExperiments(t *testing.T) {
	t.Parallel()
	onOneBerthd(t, berthtest.Start(t, berthtest.Options{}), map[string]func(*testing.T, *berthtest.Rig){
		"max_failures is exact":           testMaxFailures,
		"points that hang are failures":   testHungPoints,
		"a sweep is changed as a whole":   testSweepAsAWhole,
		"a point may be a gang":           testGangPoints,
		"a sweep that loses its workflow": testReapedSweep,
		"conditions":                      testConditions,
		"a pipeline is all or nothing":    testPipelineIsAtomic,
		"a held run keeps its place":      testHold,
		"the plan warns":                  testPlanWarnings,
	})
}

// gatedSweep has points that record their names and wait at a gate of that name.
func (f *testFleet) gatedSweep(name string, sweep berthtest.Config) berthtest.Config {
	return berthtest.Task(name, f.Stamp(berthtest.Started, "$BERTH_RUN_NAME"), f.Gate("$BERTH_RUN_NAME")).GPUs(1).With("sweep", sweep)
}

func testMaxFailures(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "failures", 1).applied()
	f.start(berthtest.Task("flaky", f.Stamp(berthtest.Started, "flaky-$BERTH_SWEEP_INDEX"), "[ ${{ sweep.index }} = 1 -o -e "+f.Path("mended")+" ]").
		GPUs(1).With("sweep", berthtest.Config{"count": 5, "max_failures": 2}))
	ended := f.Reach("flaky", api.RunFailed)
	require.Equal(t, api.ReasonPointsFailed, ended.Reason)
	require.Equal(t, &api.Sweep{Total: 5, Done: 1, Failed: 2, Stopped: 2}, ended.Sweep)

	f.Write("mended", "")
	f.API(http.MethodPost, "runs/flaky/rerun", api.RerunRequest{Failed: true}, nil)
	require.Equal(t, &api.Sweep{Total: 4, Done: 4}, f.Reach("flaky", api.RunDone).Sweep)
	require.Equal(t, strings.Fields("flaky-0 flaky-1 flaky-2 flaky-0 flaky-2 flaky-3 flaky-4"), f.Starts("flaky-"))

	f.API(http.MethodDelete, "runs/"+ended.ID, nil, nil)
	require.Equal(t, http.StatusNotFound, f.Send(http.MethodGet, "runs/flaky_1", nil).Status, "its points go with it")
}

func testHungPoints(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "hung", 1).applied()
	f.start(f.gatedSweep("stuck", berthtest.Config{"count": 20, "max_failures": 2}).With("max_duration", "1s").With("stop_duration", 0))
	require.Regexp(t, `^[2-9] of 20 points failed.*max_failures`, f.Reach("stuck", api.RunFailed).Message)
	require.Equal(t, api.ReasonMaxDuration, f.Run("stuck_1").Reason)
	require.Equal(t, http.StatusNotFound, f.Send(http.MethodGet, "runs/stuck_10", nil).Status)
}

func testSweepAsAWhole(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "whole", 3).applied()
	f.start(f.gatedSweep("all", berthtest.Config{"count": 1_000_000, "max_running": 2}))
	f.AwaitStarts("all_", 2)
	f.awaitWhy("all", "max_running")
	require.Equal(t, &api.Sweep{Total: 1_000_000, Waiting: 999_998, Running: 2}, f.Reach("all", api.RunRunning).Sweep)

	f.API(http.MethodPatch, "runs/all", api.RunPatch{Priority: new(9)}, nil)
	require.Equal(t, 9, f.Run("all_1").Priority)

	f.API(http.MethodPost, "runs/all/hold", nil, nil)
	f.Release("all_0")
	f.Reach("all_0", api.RunDone)
	f.awaitWhy("all", api.WhyHeld)
	f.start(berthtest.Task("beside", "true").GPUs(2).Queued())
	f.Reach("beside", api.RunDone)
	require.Len(t, f.Starts("all_"), 2)
	f.API(http.MethodPost, "runs/all/release", nil, nil)
	require.Equal(t, "all_2", f.AwaitStarts("all_", 3)[2])
	require.Equal(t, 9, f.Run("all_2").Priority)

	f.API(http.MethodPost, "runs/all/stop", api.StopRequest{Abort: true}, nil)
	require.Equal(t, &api.Sweep{Total: 1_000_000, Done: 1, Stopped: 999_999}, f.Reach("all", api.RunTerminated).Sweep)
	require.Equal(t, []int{0}, f.busyBlocks())
}

func testGangPoints(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "gangs", 1, 1).applied()
	f.start(berthtest.Task("wide", lockGPUs, f.Stamp(berthtest.Started, "wide-${{ sweep.size }}-$BERTH_NODE_RANK")).GPUs(1).With("nodes", 2).
		With("sweep", berthtest.Config{"points": []berthtest.Config{{"size": "small"}, {"size": "large"}}}))
	f.Reach("wide", api.RunDone)
	require.ElementsMatch(t, strings.Fields("wide-small-0 wide-small-1 wide-large-0 wide-large-1"), f.Starts("wide-"))
}

func testReapedSweep(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "reaped", 1).applied()
	sweep := f.start(f.gatedSweep("orphan", berthtest.Config{"count": 3}).With("stop_duration", 0))
	f.start(berthtest.Task("after-orphan", "true").With("depends_on", berthtest.Config{"run": "orphan", "when": "failed"}))
	f.AwaitStarts("orphan_", 1)
	require.NoError(t, f.Temporal().TerminateWorkflow(t.Context(), sweep.WorkflowID, "", "by hand"))
	f.API(http.MethodPost, "runs/orphan/stop", nil, nil) // which notices it sooner than the reconciler would
	require.Equal(t, api.ReasonWorkflowTerminated, f.Reach("orphan", api.RunTerminated).Reason)
	require.Equal(t, api.ReasonSweepStopped, f.Run("orphan_0").Reason)
	f.Reach("after-orphan", api.RunDone)
	require.Len(t, f.Starts("orphan_"), 1)
}

func testConditions(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "conditions", 1).applied()
	f.start(berthtest.Task("cause", f.Gate("cause"), "false").GPUs(1))
	after := func(name, target, when string) {
		f.start(berthtest.Task(name, f.Stamp(berthtest.Started, name)).GPUs(1).With("depends_on", berthtest.Config{"run": target, "when": when}))
	}
	after("if-done", "cause", "done")
	after("if-that-is-done", "if-done", "done")
	after("if-failed", "cause", "failed")
	after("if-finished", "cause", "finished")
	require.Equal(t, "It waits for cause to fail.", f.awaitWhy("if-failed", api.WhyDependency).Message)
	f.Release("cause")

	ended := f.Reach("if-done", api.RunTerminated)
	require.Equal(t, api.ReasonDependencyFailed, ended.Reason)
	require.Equal(t, "It needs cause to be done, and cause ended as failed (job failed)", ended.Message)
	f.Reach("if-that-is-done", api.RunTerminated)
	f.Reach("if-failed", api.RunDone)
	f.Reach("if-finished", api.RunDone)
	after("if-late", "cause", "failed")
	f.Reach("if-late", api.RunDone)
	require.ElementsMatch(t, []string{"if-failed", "if-finished", "if-late"}, f.Starts("if-"))
}

func testPipelineIsAtomic(t *testing.T, r *berthtest.Rig) {
	const stage = "---\n{type: task, commands: ['true'], fleets: [nowhere], name: %s, depends_on: [%s]}\n"
	reply := r.Send(http.MethodPost, "pipelines", fmt.Sprintf(stage+stage, "first", "", "second", "first, missing"))
	require.Equal(t, http.StatusBadRequest, reply.Status, "%s", reply.Body)
	require.Contains(t, string(reply.Body), "it depends on missing")
	require.Equal(t, http.StatusNotFound, r.Send(http.MethodGet, "runs/first", nil).Status)

	var bodies []string
	for range 2 {
		reply, err := r.Do(berthtest.Request{
			Method: http.MethodPost, Path: "pipelines", Body: fmt.Sprintf(stage+stage, "first", "", "second", "first"), Header: http.Header{"Idempotency-Key": {"once"}},
		})
		require.NoError(t, err)
		bodies = append(bodies, string(reply.Body))
	}
	for _, body := range bodies {
		require.Contains(t, body, `"id":"`+r.Run("second").ID)
	}
}

func testHold(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "holds", 1).applied()
	f.occupy("turn-0", 1)
	require.Equal(t, http.StatusConflict, f.Send(http.MethodPost, "runs/turn-0/hold", nil).Status)
	for _, name := range []string{"turn-1", "turn-2", "turn-3"} {
		f.start(f.HoldTask(name).GPUs(1))
	}
	f.API(http.MethodPost, "runs/turn-1/hold", nil, nil)
	f.Release("turn-0")
	f.AwaitStarts("turn-", 2)
	f.API(http.MethodPost, "runs/turn-1/release", nil, nil)
	f.awaitWhy("turn-1", "busy")
	f.Release("turn-2")
	require.Equal(t, []string{"turn-0", "turn-2", "turn-1"}, f.AwaitStarts("turn-", 3))
}

func testPlanWarnings(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "plans", 1).applied()
	f.start(f.HoldTask("long").GPUs(1).With("max_duration", "3h"))
	f.AwaitStarts("long", 1)
	warns := func(config berthtest.Config, words string) bool {
		var plan api.Plan
		f.API(http.MethodPost, "plan", config.With("fleets", f.name), &plan)
		return slices.ContainsFunc(plan.Warnings, func(w string) bool { return strings.Contains(w, words) })
	}
	next := berthtest.Task("next", "true").GPUs(1)
	f.Until("the plan to see the lease", func() bool { return warns(next.With("retry", "no-capacity"), "gives up waiting after 1h") })
	require.False(t, warns(next.With("retry", "always"), "gives up"))
	require.False(t, warns(next.With("retry", "no-capacity").With("sweep", berthtest.Config{"count": 2}), "gives up"))

	cloned := next.With("repos", "https://example.com/team/model")
	require.True(t, warns(cloned, "nothing that it writes"))
	require.False(t, warns(cloned.With("outputs", "model/"), "nothing that it writes"))
	require.True(t, warns(next.With("depends_on", "never-submitted"), "no such run"))
}
