package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestJobsOnARealHost(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{Args: []string{"--log-limit", "1MB", "--sweep-interval", "1s"}})
	onOneBerthd(t, r, map[string]func(*testing.T, *berthtest.Rig){
		"a stop leaves time to checkpoint":       stopLeavesTimeToCheckpoint,
		"a stop that is ignored ends in a kill":  ignoredStopEndsInAKill,
		"max_duration never retries":             maxDurationEndsARun,
		"logs are exact, per attempt and capped": logsAreExactAndCapped,
		"a schedule waits for its trigger":       scheduleWaitsForItsTrigger,
		"usage is measured":                      usageIsMeasured,
		"workflows are ended from Temporal":      workflowsAreEndedFromTemporal,
	})
}

// daemon leaves a process in a session of its own that ignores every signal it can, and inherits the job's locks.
const daemon = `(setsid bash -c 'trap "" INT TERM HUP; sleep 600' >/dev/null 2>&1 &)`

func stopLeavesTimeToCheckpoint(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "gentle", 1).applied()
	program := f.Write("trainer.sh", fmt.Sprintf("checkpoint() { echo saving; %s; echo saved; exit 0; }\ntrap checkpoint INT\necho training\nwhile :; do sleep 0.05; done\n", f.Gate("saved")))
	f.start(berthtest.Task("trainer", lockGPUs, "bash "+program, "echo never").GPUs(1).With("retry", true))
	f.awaitOutput("trainer", "training")
	f.start(berthtest.Task("after-trainer", lockGPUs).GPUs(1).Queued())
	f.CLI("stop", "-y", "trainer")
	f.awaitOutput("trainer", "saving")
	f.Reach("trainer", api.RunTerminating)
	require.Equal(t, api.RunPending, f.Run("after-trainer").Status)
	f.Release("saved")
	run := f.Reach("trainer", api.RunTerminated)
	require.Equal(t, []any{api.ReasonStoppedByUser, 1}, []any{run.Reason, run.Attempt})
	require.Equal(t, "training\nsaving\nsaved\n", f.Logs("trainer"))
	f.Reach("after-trainer", api.RunDone)
}

func ignoredStopEndsInAKill(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "stubborn", 1).applied()
	f.start(berthtest.Task("deaf", lockGPUs, `trap "" INT TERM`, daemon, "echo up", "sleep 600").GPUs(1).With("stop_duration", "1s"))
	f.awaitOutput("deaf", "up")
	f.start(berthtest.Task("litters", lockGPUs, daemon).GPUs(1).Queued())
	f.start(berthtest.Task("after-litter", lockGPUs).GPUs(1).Queued())
	f.CLI("stop", "-y", "deaf")
	f.Reach("deaf", api.RunTerminated)
	f.Reach("litters", api.RunDone)
	f.Reach("after-litter", api.RunDone)
}

func maxDurationEndsARun(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "timed", 1).applied()
	f.start(berthtest.Task("overrun", "while :; do sleep 0.1; done").GPUs(1).With("max_duration", "2s").With("retry", "always"))
	run := f.Reach("overrun", api.RunTerminated)
	require.Equal(t, []any{api.ReasonMaxDuration, 1}, []any{run.Reason, run.Attempt})
	require.Greater(t, run.FinishedAt.Sub(run.SubmittedAt), 2*time.Second)
}

func logsAreExactAndCapped(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "noisy", 2).applied()
	noise := make([]byte, 3<<20)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	require.NoError(t, err)
	file := f.Write("noise", string(noise))
	f.start(berthtest.Task("binary", `head -c $((BERTH_ATTEMPT * 300000)) `+file, `printf '\r\0end' >&2`, `[ $BERTH_ATTEMPT = 2 ]`).GPUs(1).With("retry", true))
	f.start(berthtest.Task("flood", "cat "+file).GPUs(1))

	f.Reach("binary", api.RunDone)
	for attempt := 1; attempt <= 2; attempt++ {
		require.True(t, string(noise[:attempt*300000])+"\r\x00end" == f.logOf("binary", fmt.Sprint("attempt=", attempt)), "attempt %d", attempt)
	}
	f.Reach("flood", api.RunDone)
	log := f.Logs("flood")
	notice := regexp.MustCompile(`\n\[berth: (\d+) bytes were dropped[^\n]*\n`).FindStringSubmatch(log)
	require.NotNil(t, notice)
	head, tail, _ := strings.Cut(log, notice[0])
	require.True(t, head != "" && strings.HasPrefix(string(noise), head) && tail != "" && strings.HasSuffix(string(noise), tail))
	require.Equal(t, strconv.Itoa(len(noise)-len(head)-len(tail)), notice[1])
	require.Less(t, len(log), 2<<20)
}

func scheduleWaitsForItsTrigger(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "cron", 1).applied()
	next := time.Now().UTC().Add(12 * time.Hour).Truncate(time.Hour)
	f.start(berthtest.Task("nightly", `echo "round $BERTH_ATTEMPT"`, `[ $BERTH_ATTEMPT = 2 ]`).GPUs(1).
		With("schedule", berthtest.Config{"cron": fmt.Sprintf("0 %d * * *", next.Hour())}))
	for round := range 3 { // a round that fails does not end the schedule
		f.Until("the wait for a trigger", func() bool {
			run := f.Run("nightly")
			return run.Attempt == round && strings.Contains(run.Message, next.Format("15:04 UTC"))
		})
		f.awaitWhy("nightly", api.WhyScheduled)
		require.Equal(t, []int{0}, f.busyBlocks())
		if round < 2 {
			f.CLI("retry", "nightly")
		}
	}
	require.Equal(t, "round 1\nround 2\n", f.logOf("nightly", "attempt=1")+f.Logs("nightly"))
	f.CLI("stop", "-y", "nightly")
	f.Reach("nightly", api.RunTerminated)
}

func usageIsMeasured(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "gauged", 4).applied()
	require.NoError(t, f.hosts[0].SetGPULoad(40))
	f.start(berthtest.Task("hungry", `printf -v ballast '%20000000s' ''`, "echo full", f.Gate("hungry")).GPUs(2))
	f.Until("a reading of its memory, CPU and GPUs", func() bool {
		busy := false
		for _, usage := range cliJSON[api.List[api.Usage]](t, f.Rig, "metrics", "hungry").Items {
			for _, sample := range usage.Samples {
				if busy = busy || sample.CPUPercent > 0; busy && sample.MemoryBytes > 20_000_000 {
					require.Equal(t, []api.GPUUsage{{Percent: 40, MemoryBytes: 32000 << 20}, {Percent: 40, MemoryBytes: 32000 << 20}}, sample.GPUs)
					return true
				}
			}
		}
		return false
	})
	f.Release("hungry")
}

func workflowsAreEndedFromTemporal(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "meddled", 1).applied()
	temporal := f.Temporal()
	var runs []api.Run
	for _, name := range []string{"cut-short", "cancelled", "cut-waiting"} {
		runs = append(runs, f.start(berthtest.Task(name, lockGPUs, "echo up", "while :; do sleep 0.1; done").GPUs(1).Queued()))
	}
	f.start(berthtest.Task("survivor", lockGPUs).GPUs(1).Queued())
	f.awaitOutput("cut-short", "up")
	instance := f.instances()[0].WorkflowID
	for _, id := range []string{instance, runs[2].WorkflowID, runs[0].WorkflowID} {
		require.NoError(t, temporal.TerminateWorkflow(t.Context(), id, "", "test"))
	}
	f.awaitOutput("cancelled", "up")
	require.NoError(t, temporal.CancelWorkflow(t.Context(), runs[1].WorkflowID, ""))
	for i, reason := range []api.Reason{api.ReasonWorkflowTerminated, api.ReasonStoppedByUser, api.ReasonWorkflowTerminated} {
		require.Equal(t, reason, f.Reach(runs[i].Name, api.RunTerminated).Reason)
	}
	f.Reach("survivor", api.RunDone)
	f.Until("the instance's new workflow", func() bool { return describeWorkflow(t, temporal, instance).GetCloseTime() == nil })
}
