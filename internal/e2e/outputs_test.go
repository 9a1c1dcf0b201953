package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// keptFiles downloads each of a run's outputs.
func keptFiles(t *testing.T, r *berthtest.Rig, run string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, output := range berthtest.Get[api.List[api.Output]](r, "runs/"+run+"/outputs").Items {
		reply := r.Send(http.MethodGet, "runs/"+run+"/outputs/"+output.Path, nil)
		require.Equal(t, http.StatusOK, reply.Status, "%s", reply.Body)
		require.Len(t, reply.Body, int(output.Size))
		files[output.Path] = string(reply.Body)
	}
	return files
}

func eventsOf(r *berthtest.Rig, run string) string { return tenant{Rig: r}.said("run=" + run) }

func keeping(config berthtest.Config, outputs ...string) berthtest.Config {
	return config.With("outputs", outputs).GPUs(1)
}

// gateTar makes a host's tar record an event and wait at a gate, once it has sent the first 5 MB of an archive that has a file named slow.
func gateTar(t *testing.T, r *berthtest.Rig, host *sshtest.Server, gate string) {
	tar := testkit.Need(t, "tar", "tar")
	require.NoError(t, host.Install("tar", fmt.Sprintf(`case "$1 $*" in -c*slow*) ;; *) exec %[1]s "$@" ;; esac
		%[1]s "$@" | { dd bs=1M count=5 iflag=fullblock 2>/dev/null; %s; %s; cat; }`, tar, r.Stamp(berthtest.Started, gate), r.Gate(gate))))
}

func TestFilesOutliveTheirJobs(t *testing.T) {
	t.Parallel()
	pods := cloudtest.Start(t, cloud.RunPod, cloudtest.Options{SSH: true})
	r := berthtest.Start(t, berthtest.Options{
		Args: []string{"--artifact-limit", "1MB", "--sweep-interval", "1s"}, ServerYML: serverYML(t, map[string][]cloud.Config{"renter": {pods.Config()}}),
	})
	sideBySide(t, map[string]func(*testing.T, *berthtest.Rig){
		"failed":  aFailedRunKeepsItsFiles,
		"gang":    eachRankHasItsOwnFiles,
		"limit":   outputsOverTheLimit,
		"blocks":  blocksWaitOnlyForSharedFiles,
		"sweep":   maxFailuresDoesNotWaitForFiles,
		"retry":   aRetryThatIsStoppedLeavesWhatWasNotKept,
		"reaped":  aReapedRunKeepsItsFiles,
		"commit":  aCloneRecordsItsCommit,
		"evicted": aCheckpointFollowsItsRun,
		"staging": aStopEndsTheSendingOfInputs,
		"rented": func(t *testing.T, r *berthtest.Rig) {
			p := tenantOf(t, r, "renter")
			p.cloud = pods
			p.applyFleet(cloudFleet("0..1"))
			p.Submit(keeping(berthtest.Task("rented", "echo weights >model").Queued(), "model"))
			require.Empty(t, p.Reach("rented", api.RunDone).OutputsError)
			require.Equal(t, map[string]string{"model": "weights\n"}, keptFiles(t, p.Rig, "rented"))
			p.awaitReturned(1)
		},
	}, func(t *testing.T, _ string, test func(*testing.T, *berthtest.Rig)) { test(t, r.For(t)) })
}

func aFailedRunKeepsItsFiles(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "failed", 1).applied()
	f.CLI("secret", "set", "token", "swordfish")
	f.start(keeping(berthtest.Task("failing", `mkdir out; echo "attempt $BERTH_ATTEMPT" >"out/from-$BERTH_ATTEMPT"`,
		`echo "{\"attempt-$BERTH_ATTEMPT\": \"$TOKEN\", \"loss\": NaN}" >$BERTH_RESULTS`, "exit 3"), "out/", "report.html").
		With("env", []string{"TOKEN=${{ secrets.token }}"}).With("retry", berthtest.Config{"on_events": []string{"error"}, "max_attempts": 2}))
	run := f.Reach("failing", api.RunFailed)
	require.Equal(t, api.Results{"attempt-2": json.RawMessage(`"*********"`), "loss": json.RawMessage("null")}, run.Results)
	require.Empty(t, run.OutputsError)
	require.Equal(t, map[string]string{"out/from-2": "attempt 2\n"}, keptFiles(t, r, "failing"))
	require.Contains(t, eventsOf(r, "failing"), "Warning: The output report.html was not kept: the working folder has no such file")
	require.Contains(t, eventsOf(r, "failing"), "Warning: The results have NaN")

	f.start(berthtest.Task("garbled", `echo 'loss=1' >$BERTH_RESULTS`).GPUs(1).Queued())
	require.Empty(t, f.Reach("garbled", api.RunDone).Results)
	require.Contains(t, eventsOf(r, "garbled"), "Warning: The results were not kept: the file is not JSON, on line 1")

	blobs := filepath.Join(r.DataDir(), "artifacts", run.ID)
	require.DirExists(t, blobs)
	f.CLI("delete", "-y", "failing")
	f.Until("the run's files to leave the store and the host", func() bool {
		_, err := os.Stat(blobs)
		jobs, _ := os.ReadDir(filepath.Join(f.hosts[0].Home, ".berth/host/jobs"))
		return os.IsNotExist(err) && len(jobs) == 0
	})
}

func eachRankHasItsOwnFiles(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "ranks", 1, 1).applied()
	f.start(keeping(berthtest.Task("ranks", `echo "$BERTH_NODE_RANK" >>seen; cp seen out`, r.Stamp(berthtest.Started, "ranks-$BERTH_ATTEMPT"),
		`[ $BERTH_ATTEMPT = 2 ] || { echo '{"stale": 1}' >$BERTH_RESULTS; `+r.Gate("ranks")+`; exit 1; }`), "out").
		With("nodes", 2).With("checkpoint", "seen").With("retry", berthtest.Config{"on_events": []string{"error"}}))
	f.AwaitStarts("ranks-1", 2)
	f.Release("ranks")
	require.Empty(t, f.Reach("ranks", api.RunDone).Results, "the first attempt's results are stale")
	require.Equal(t, map[string]string{"out": "0\n0\n", "rank-1/out": "1\n1\n"}, keptFiles(t, r, "ranks"))

	f.start(berthtest.Task("reader", `cd $BERTH_INPUTS/ranks; cat out rank-1/out`).GPUs(1).With("inputs", []string{"ranks"}))
	f.Reach("reader", api.RunDone)
	require.Equal(t, "0\n0\n1\n1\n", f.Logs("reader"))
}

func outputsOverTheLimit(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "limit", 1).applied()
	f.start(keeping(berthtest.Task("large", "echo kept >a; head -c $((2000000 * BERTH_SWEEP_INDEX)) /dev/zero >b"), "a", "b").
		With("sweep", berthtest.Config{"count": 2}))
	f.start(berthtest.Task("needy", "true").GPUs(1).With("inputs", []string{"large"}))
	require.Contains(t, f.Reach("large", api.RunDone).OutputsError, "large_1: Not all outputs were kept: the run is at its limit of 1MB")
	require.Equal(t, map[string]string{"0/a": "kept\n", "0/b": "", "1/a": "kept\n"}, keptFiles(t, r, "large"))
	require.Equal(t, api.ReasonDependencyFailed, f.Reach("needy", api.RunTerminated).Reason)
	require.FileExists(t, filepath.Join(f.hosts[0].Home, ".berth/host/jobs", f.Run("large_1").Jobs[0].ID, "work/b"))
}

func blocksWaitOnlyForSharedFiles(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "blocks", 1)
	gateTar(t, r, f.hosts[0], "tar-blocks")
	f.applied()
	f.start(keeping(berthtest.Task("private", "echo one >slow"), "slow"))
	f.AwaitStarts("tar-blocks", 1)
	f.start(keeping(berthtest.Task("shared", "echo two >slow").Queued(), "slow").With("working_dir", "~/work"))
	f.AwaitStarts("tar-blocks", 2)
	f.start(berthtest.Task("next", "echo three >slow").GPUs(1).Queued().With("working_dir", "~/work"))
	f.Reach("private", api.RunTerminating)
	f.Reach("shared", api.RunTerminating)
	require.Equal(t, []int{1}, f.busyBlocks())
	require.Equal(t, api.RunPending, f.Run("next").Status)

	f.CLI("stop", "-y", "--abort", "private")
	require.Contains(t, f.Reach("private", api.RunDone).OutputsError, "the run was aborted")
	f.Release("tar-blocks")
	f.Reach("next", api.RunDone)
	f.Reach("shared", api.RunDone)
	require.Equal(t, map[string]string{"slow": "two\n"}, keptFiles(t, r, "shared"))
}

func maxFailuresDoesNotWaitForFiles(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "sweep", 2)
	gateTar(t, r, f.hosts[0], "tar-sweep")
	f.applied().start(keeping(berthtest.Task("broken", r.Stamp(berthtest.Started, "$BERTH_RUN_NAME"), r.Gate("$BERTH_RUN_NAME"), "echo so far >slow; exit 3"), "slow").
		With("sweep", berthtest.Config{"count": 3, "max_failures": 1}))
	f.AwaitStarts("broken_", 2)
	f.Release("broken_0")
	f.AwaitStarts("tar-sweep", 1)
	require.Equal(t, api.ReasonSweepStopped, f.Reach("broken_1", api.RunTerminated).Reason)
	f.Release("tar-sweep")
	require.Equal(t, &api.Sweep{Total: 3, Failed: 1, Stopped: 2}, f.Reach("broken", api.RunFailed).Sweep)
	require.Equal(t, api.ReasonJobFailed, f.Run("broken_0").Reason)
	require.Equal(t, map[string]string{"0/slow": "so far\n"}, keptFiles(t, r, "broken"))
}

func aRetryThatIsStoppedLeavesWhatWasNotKept(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "retry", 1)
	require.NoError(t, f.hosts[0].Install("tar", fmt.Sprintf(`case $1 in -c*) %s; %s ;; esac; exec %s "$@"`,
		r.Stamp(berthtest.Started, "tar-retry"), r.Gate("tar-retry"), testkit.Need(t, "tar", "tar"))))
	f.applied().start(keeping(berthtest.Task("heavy", "head -c 2000000 /dev/zero >model; exit 1"), "model").With("retry", true))
	f.AwaitStarts("tar-retry", 1)
	f.CLI("stop", "-y", "heavy")
	f.Reach("heavy", api.RunTerminating)
	f.Release("tar-retry")
	require.Contains(t, f.Reach("heavy", api.RunTerminated).OutputsError, "at its limit")
	require.Contains(t, eventsOf(r, "heavy"), "keeps its files on")
}

func aReapedRunKeepsItsFiles(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "reaped", 1).applied()
	run := f.start(keeping(berthtest.Task("reaped", `echo so far >model; echo '{"step": 7}' >$BERTH_RESULTS; echo ready`, r.Gate("never")), "model"))
	f.awaitOutput("reaped", "ready")
	require.NoError(t, r.Temporal().TerminateWorkflow(t.Context(), run.WorkflowID, "", "a test"))
	require.Equal(t, api.Results{"step": json.RawMessage("7")}, f.Reach("reaped", api.RunTerminated, api.RunFailed).Results)
	require.Equal(t, map[string]string{"model": "so far\n"}, keptFiles(t, r, "reaped"))
}

func aStopEndsTheSendingOfInputs(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "staging", 1)
	require.NoError(t, f.hosts[0].Install("tar", fmt.Sprintf(`case $1 in -x*) %s; %s ;; esac; exec %s "$@"`,
		r.Stamp(berthtest.Started, "unpacking"), r.Gate("never"), testkit.Need(t, "tar", "tar"))))
	f.applied().start(keeping(berthtest.Task("source", "echo rows >data"), "data"))
	f.start(berthtest.Task("sink", r.Stamp(berthtest.Started, "sink")).GPUs(1).With("inputs", []string{"source"}))
	f.AwaitStarts("unpacking", 1)
	f.CLI("stop", "-y", "sink")
	f.Reach("sink", api.RunTerminated)
	require.Empty(t, f.Starts("sink"))
}

func aCloneRecordsItsCommit(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "commit", 1).applied()
	testkit.Need(t, "git", "git")
	commit := f.Output(f.Command("sh", "-ec", `git init -q origin; cd origin
		git -c user.name=test -c user.email=test@localhost commit -q --allow-empty -m first; git rev-parse HEAD`))
	f.start(berthtest.Task("cloned", "echo $BERTH_GIT_COMMIT").GPUs(1).With("repos", []berthtest.Config{{"url": "file://" + f.Path("origin")}}))
	require.Equal(t, strings.TrimSpace(commit), f.Reach("cloned", api.RunDone).GitCommit)
	require.Equal(t, commit, f.Logs("cloned"))
}

func aCheckpointFollowsItsRun(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "moved", 1, 1).applied()
	f.start(berthtest.Task("moved", `[ ! -e ckpt ] || exec cat ckpt/latest`, `mkdir ckpt; trap 'echo at the stop >ckpt/2; ln -s 2 ckpt/latest; exit' INT`,
		"echo ready", r.Gate("never")).GPUs(1).With("checkpoint", "ckpt/").With("retry", true))
	f.awaitOutput("moved", "ready")
	first := f.Run("moved").Jobs[0].Instance
	f.CLI("fleet", "drain", "moved", first, "--evict")
	run := f.Reach("moved", api.RunDone)
	require.NotEqual(t, first, run.Jobs[len(run.Jobs)-1].Instance)
	require.Equal(t, "at the stop\n", f.Logs("moved"))
}

func TestKillingBerthdDuringASaveLeavesThePreviousCheckpointWhole(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	f := newTestFleet(t, r, "lab", 1)
	gateTar(t, r, f.hosts[0], "tar")
	f.applied()
	run := f.start(berthtest.Task("train",
		`[ $BERTH_ATTEMPT = 1 ] || { ls ckpt; sha256sum ckpt/*; exit; }`,
		`mkdir new; for name in a b; do head -c 6000000 /dev/urandom >new/$name; done; mv new ckpt; ls ckpt; sha256sum ckpt/*`, r.Gate("second"),
		`mkdir new; for name in a slow; do head -c 6000000 /dev/urandom >new/$name; done; mv ckpt old; mv new ckpt`, r.Gate("crash"),
		"rm -r ckpt", r.Stamp(berthtest.Started, "crashed"), "exit 1",
	).GPUs(1).With("checkpoint", berthtest.Config{"path": "ckpt", "interval": "1s"}).With("retry", berthtest.Config{"on_events": []string{"error"}}))
	f.Until("the first save", func() bool {
		return strings.Contains(eventsOf(r, "train"), "Saved the checkpoint of attempt 1: 2 files")
	})
	f.Release("second")
	f.AwaitStarts("tar", 1)
	f.Until("a part of the second save to be in the store", func() bool {
		partial, _ := filepath.Glob(filepath.Join(r.DataDir(), "artifacts", run.ID, "*.tmp"))
		return len(partial) > 0
	})
	r.Kill()
	f.Release("crash")
	f.AwaitStarts("crashed", 1)
	r.Start()
	require.Equal(t, 2, f.Reach("train", api.RunDone).Attempt)
	require.Contains(t, f.Logs("train"), "ckpt/b")
	require.Equal(t, f.logOf("train", "attempt=1"), f.Logs("train"))
}

func TestSeveralProcessesKeepFilesOnlyInASharedStore(t *testing.T) {
	t.Parallel()
	process, task := sharedParts(t), keeping(berthtest.Task("train", "echo weights >model"), "model")
	shared := "--artifact-url=" + t.TempDir()
	process("--roles", "worker", shared).Start()
	web := process("--roles", "web")
	web.Start()
	reply := web.Send(http.MethodPost, "runs", task)
	require.Equal(t, 4, reply.Status/100)
	require.Regexp(t, "outputs cannot be used.*--artifact-url", string(reply.Body))

	web.Options.Args = append(web.Options.Args, shared)
	web.Restart()
	web.Lab(1)
	web.Submit(task)
	web.Reach("train", api.RunDone)
	require.Equal(t, map[string]string{"model": "weights\n"}, keptFiles(t, web, "train"))
}
