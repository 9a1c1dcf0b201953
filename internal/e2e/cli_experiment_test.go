package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func cliRead(t *testing.T, r *berthtest.Rig, name string) string {
	t.Helper()
	text, err := os.ReadFile(r.Path(name))
	require.NoError(t, err)
	return string(text)
}

func TestCLIExperiments(t *testing.T) {
	t.Parallel()
	rig := berthtest.Start(t, berthtest.Options{LocalBlocks: 2})

	t.Run("a sweep is followed, compared and run again", func(t *testing.T) {
		r := rig.For(t)
		file := r.Write("lr.yml", `type: task
name: lr
sweep: {points: [{loss: 10, note: "=1+1"}, {loss: 9, note: "\e[2J\u009b"}, {loss: 11, note: plain}]}
outputs: [model]
commands:
  - echo ${{ sweep.loss }} > model
  - printf '{"score":%s}' ${{ sweep.loss }} > $BERTH_RESULTS
  - test ${{ sweep.index }} != 2 -o -e `+r.Path("mended"))
		got := r.TryCLI("apply", "-y", "-f", file)
		require.Equal(t, 1, got.Code, got.Stderr)
		require.Regexp(t, `Sweep +3 points over loss, note`, got.Stdout)
		require.Regexp(t, `(?s)lr: failed \(points_failed\): 2/3 done, 1 failed.*berth rerun lr --failed`, got.Stderr)
		cliFails(t, r, "berth logs lr_0", "logs", "lr")
		require.Regexp(t, `^NAME.*\nlr .*2/3 done, 1 failed\n$`, r.CLI("ps", "-a"))
		require.Regexp(t, `^NAME.*\nlr_2 .*loss=11 note=plain +score=11\n$`, r.CLI("ps", "--sweep", "lr", "--status", "failed"))

		require.Equal(t, `NAME  STATUS  loss  note           score
lr_1  done    9     \x1b[2J\u009b  9
lr_0  done    10    =1+1           10
lr_2  failed  11    plain          11
`, r.CLI("results", "lr", "--sort", "score"))
		require.Equal(t, "lr_2", cliJSON[api.ResultsTable](t, r, "results", "lr", "--sort", "score", "-r", "-n", "1").Items[0].Name)
		cliFails(t, r, "scroe", "results", "lr", "--sort", "scroe")
		require.Contains(t, r.CLI("results", "lr", "--csv"), ",'=1+1,")
		for format, escaped := range map[string]string{"--csv": `\x1b[2J\u009b`, "--json": `\u001b[2J\u009b`} {
			cliOnTerminal(t, r, "results", "lr", format).answer(escaped, "")
		}
		require.Equal(t, "lr\n:4\n", r.CLI("__complete", "results", ""))
		require.Equal(t, "score\n:4\n", r.CLI("__complete", "results", "lr", "--sort", "s"))

		r.CLI("download", "lr", "1", "-o", "best")
		require.Equal(t, "9\n", cliRead(t, r, "best/1/model"))
		require.NoDirExists(t, r.Path("best/0"))

		r.Write("mended", "")
		again := cliJSON[api.Run](t, r, "rerun", "lr", "--failed")
		require.Equal(t, again.Name+": done: 1/1 done\n", r.CLI("wait", "--timeout", "2m", again.ID))
	})

	t.Run("a pipeline is submitted whole and followed in turn", func(t *testing.T) {
		r := rig.For(t)
		const stages = `{type: task, name: train, inputs: [prep], commands: ['cat $BERTH_INPUTS/prep/rows', 'exit ${{ run.args }}']}
---
{type: task, name: prep, outputs: [rows], commands: [echo prepared, echo trained >rows]}
---
{type: task, name: alert, depends_on: [{run: train, when: failed}], commands: [echo alerted]}`
		cliFails(t, r, "nowhere", "apply", "-y", "-f", r.Write("broken.yml", stages+"\n---\n{type: task, depends_on: [nowhere], commands: [ls]}"))
		cliFails(t, r, "prep", "wait", "prep")

		file := r.Write("stages.yml", stages)
		require.Len(t, cliJSON[api.List[api.Plan]](t, r, "apply", "--dry-run", "-f", file).Items, 3)
		require.Regexp(t, `(?s)Depends on +prep \(input\).*\nprepared\ntrained\n$`, r.CLI("apply", "-y", "-f", file, "--", "0"))
		require.Regexp(t, `Depends on +train \(when failed\): done`, r.CLI("run", "get", "alert"))
		failed := r.TryCLI("apply", "-y", "-f", file, "--", "7")
		require.Equal(t, 7, failed.Code, failed.Stderr)
		require.Regexp(t, `trained\nalerted\n$`, failed.Stdout)
		require.Equal(t, 7, r.TryCLI("wait", "alert", "train").Code)
	})

	t.Run("an active pipeline is replaced only by force, and stopped whole", func(t *testing.T) {
		r := rig.For(t)
		file := r.Write("long.yml", `{type: task, name: long, commands: [echo begun, sleep 600]}
---
{type: task, name: after, depends_on: [{run: long, when: finished}], commands: [ls]}`)
		first := cliJSON[api.List[api.Run]](t, r, "apply", "-y", "-f", file, "--idempotency-key", "once").Items
		require.Equal(t, first[0].ID, cliJSON[api.List[api.Run]](t, r, "apply", "-y", "-f", file, "--idempotency-key", "once", "--force").Items[0].ID)
		cliFails(t, r, "nothing was submitted.*--force", "apply", "-y", "-f", file)
		term := cliOnTerminal(t, r, "apply", "-y", "--force", "-f", file)
		term.answer("begun", "\x03")
		term.answer("[s]top long, after", "s\n")
		require.NotZero(t, term.exitCode())
		for _, run := range []api.Run{r.Run(first[1].ID), r.Run("after")} {
			require.Equal(t, api.ReasonStoppedByUser, run.Reason)
			require.Zero(t, run.Attempt)
		}
		require.Equal(t, "Deleted after.\nDeleted long.\n", r.CLI("delete", "-y", "-f", file))
		r.CLI("delete", "-y", first[1].ID)
		require.Equal(t, "Deleted long.\n", r.CLI("delete", "-y", "-f", file), "what is left of the first submission")
		cliFails(t, r, "has no run", "delete", "-y", "-f", file)
	})

	t.Run("submit sends a command and download brings its files back", func(t *testing.T) {
		r := rig.For(t)
		git := testkit.Need(t, "git", "git")
		r.Write("code/make.sh", `mkdir -p out/bin; printf '<%s>' "$@" >'out/odd name'; cp /bin/sh out/bin/; cat extra >report; echo $BERTH_GIT_COMMIT`)
		r.Output(r.Command(git, "init", "-q", "code"))
		r.Output(r.Command(git, "-C", "code", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "first"))
		commit := r.Output(r.Command(git, "-C", "code", "rev-parse", "HEAD"))
		r.Write("extra", "the job's")
		require.Equal(t, commit, r.CLI("submit", "-n", "made", "-P", "code", "--files", "extra", "--output", "out/", "--output", "report",
			"--", "sh", "make.sh", "a b", "${{ secrets.KEY }}"))
		require.Regexp(t, `(?s)Outputs +3 files .*: out/, report\nCommit +`+strings.TrimSpace(commit)+` with uncommitted changes`, r.CLI("run", "get", "made"))
		require.Equal(t, "out/bin/\n:6\n", r.CLI("__complete", "download", "made", "out/"))

		r.Write("report", "mine")
		cliFails(t, r, "Replace report", "download", "made")
		require.Equal(t, "mine", cliRead(t, r, "report"))
		r.CLI("download", "made", "-y")
		require.Equal(t, "the job's", cliRead(t, r, "report"))
		require.Equal(t, "<a b><${{ secrets.KEY }}>", cliRead(t, r, "out/odd name"))
		require.Equal(t, "runs\n", r.Output(r.Command(r.Path("out/bin/sh"), "-c", "echo runs")))
		cliFails(t, r, `nothing at "ou"`, "download", "made", "ou")
		cliFails(t, r, "lists no `outputs`", "download", "alert")
	})

	t.Run("a batch script's array is a sweep", func(t *testing.T) {
		r := rig.For(t)
		file := r.Write("job.sbatch", "#!/bin/bash\r\n#SBATCH -J array -p local\r\n#SBATCH --array=1-3:2%1 --qos=high\r\n"+
			"echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT $1 '${{ sweep.index }}'\r\n")
		got := r.TryCLI("apply", "-y", "-f", file, "--", "given")
		require.Zero(t, got.Code, got.Stderr)
		require.Contains(t, got.Stderr, "job.sbatch:3:1: --qos: this option has no effect")
		require.Equal(t, "array 3/2 given ${{ sweep.index }}\n", r.CLI("logs", "array_3"))
	})

	t.Run("selectors change many runs at once", func(t *testing.T) {
		r := rig.For(t)
		for _, name := range []string{"busy-1", "busy-2"} {
			r.Reach(r.Hold(name).ID, api.RunRunning)
		}
		r.Apply(berthtest.Task("many", "true").With("sweep", berthtest.Config{"count": 5000}), "-d")
		r.Until("the sweep's entry", func() bool { return regexp.MustCompile(`many +5000 `).MatchString(r.CLI("queue")) })
		for _, args := range [][]string{{"exec", "many"}, {"cp", "many:log", "."}, {"metrics", "many"}} {
			cliFails(t, r, "many is a sweep, so name one of its points", args...)
		}
		r.CLI("delete", "-y", "many")

		guest := r.AddMember("guest", api.RoleUser)
		guest.CLI("submit", "-d", "-n", "try-guest", "--tag", "paper=a", "--", "true")
		for _, name := range []string{"try-1", "try-2"} {
			r.CLI("submit", "-d", "-n", name, "--tag", "paper=b", "--", "true")
		}
		cliFails(t, r, "add --force", "submit", "-n", "try-1", "--", "false")
		require.Equal(t, 124, r.TryCLI("wait", "try-1", "--timeout", "1s").Code)

		require.Len(t, cliJSON[api.List[api.BulkOutcome]](t, r, "priority", "--tag", "paper=b", "40").Items, 2)
		require.Equal(t, 40, r.Run("try-2").Priority)
		refused := guest.TryCLI("hold", "--name", "try-*")
		require.Equal(t, berthtest.Result{Code: 1, Stdout: "Held try-guest.\n", Stderr: refused.Stderr}, refused)
		require.Contains(t, refused.Stderr, "try-1 was not changed")
		r.CLI("hold", "try-1", "try-2")
		require.Equal(t, 3, strings.Count(r.CLI("ps", "--name", "try-*"), "(held)"))

		cliFails(t, r, `Stop 2 runs: busy-., busy-.\?`, "stop", "--name", "busy-?")
		require.Zero(t, cliTyped(r, "y\n", "stop", "--name", "busy-?", "--wait").Code)
		require.Equal(t, api.RunTerminated, r.Run("busy-1").Status)
		require.Regexp(t, `Code +held`, r.CLI("why", "try-1"))
		require.Equal(t, "Released try-guest.\n", r.CLI("release", "--user", "guest"))
		r.CLI("stop", "-y", "-x", "--wait", "--user", "guest")
		require.Equal(t, api.ReasonAbortedByUser, r.Run("try-guest").Reason)
		require.Equal(t, "Deleted try-guest.\n", r.CLI("delete", "-y", "--tag", "paper"))
		r.CLI("release", "try-1", "try-2")
		r.CLI("wait", "--timeout", "2m", "try-1", "try-2")
		require.Contains(t, r.TryCLI("stop", "--name", "try-*").Stderr, "No run matches")
	})
}
