package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// cliFile writes a configuration, and returns its path.
func cliFile(t *testing.T, r *berthtest.Rig, config berthtest.Config) string {
	t.Helper()
	text, err := json.Marshal(config)
	require.NoError(t, err)
	return r.Write(fmt.Sprint(config["name"], ".yml"), string(text))
}

// cliJSON runs berth with --json, and expects nothing else on stdout.
func cliJSON[T any](t *testing.T, r *berthtest.Rig, args ...string) (result T) {
	t.Helper()
	out := r.CLI(append(args, "--json")...)
	require.NoError(t, json.Unmarshal([]byte(out), &result), out)
	return result
}

// cliFails runs berth, which must exit with 1 and say why on stderr.
func cliFails(t *testing.T, r *berthtest.Rig, why string, args ...string) {
	t.Helper()
	got := r.TryCLI(args...)
	require.Equal(t, 1, got.Code, "%v: %+v", args, got)
	require.Regexp(t, why, got.Stderr)
}

// cliTyped runs berth with that on its stdin.
func cliTyped(r *berthtest.Rig, stdin string, args ...string) berthtest.Result {
	cmd := r.ClientCommand(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return r.Exec(cmd)
}

func TestCLIApply(t *testing.T) {
	t.Parallel()
	rig := berthtest.Start(t, berthtest.Options{LocalBlocks: 1, Env: []string{"GREETING=it's $HOME"}})

	t.Run("streams every attempt and exits with the job's code", func(t *testing.T) {
		r := rig.For(t)
		file := cliFile(t, r, berthtest.Task("flaky", `printf 'try %s\0\377' "$BERTH_ATTEMPT"`, "exit 7").
			With("retry", berthtest.Config{"on_events": []string{"error"}, "max_attempts": 2}))
		got := r.TryCLI("apply", "-y", "-f", file)
		require.Equal(t, 7, got.Code, got.Stderr)
		require.True(t, strings.HasSuffix(got.Stdout, "\n\ntry 1\x00\xfftry 2\x00\xff"), "%q", got.Stdout)
		require.Contains(t, got.Stderr, "flaky: failed (retry_limit_exceeded)")
		require.Equal(t, "try 2\x00\xff", r.CLI("logs", "flaky"))
		require.Equal(t, "try 1\x00\xff", r.CLI("logs", "flaky", "--attempt", "1"))
		require.Empty(t, r.CLI("logs", "flaky", "--since", "2999-01-01"))
		cliFails(t, r, "has had 2 attempts", "logs", "flaky", "--attempt", "3")
		cliFails(t, r, "has no job 1", "logs", "flaky", "--job", "1")
	})

	t.Run("changes nothing until it is confirmed", func(t *testing.T) {
		r := rig.For(t)
		file := cliFile(t, r, berthtest.Task("asked", "true"))
		plan := cliJSON[api.Plan](t, r, "apply", "--dry-run", "-f", file)
		require.Equal(t, api.ActionCreate, plan.Action)
		require.Len(t, plan.Instances, 1)
		cliFails(t, r, "add -y", "apply", "-f", file)
		require.Equal(t, 1, cliTyped(r, "n\n", "apply", "-f", file).Code)
		require.Equal(t, http.StatusNotFound, r.Send(http.MethodGet, "runs/asked", nil).Status)
		require.Zero(t, cliTyped(r, "what\nY\n", "apply", "-f", file).Code)
		require.Equal(t, api.RunDone, r.Run("asked").Status)
	})

	t.Run("gives a file's warning once, with its line", func(t *testing.T) {
		r := rig.For(t)
		const echo = "type: task\ncommands: ['echo ${{ secrets.KEY }}']\n"
		for _, text := range []string{echo, "type: task\nname: first\ncommands: [date]\n---\nname: second\n" + echo} {
			got := r.TryCLI("apply", "--dry-run", "-f", r.Write("warned.yml", text))
			require.Equal(t, 1, strings.Count(got.Stderr, "is not replaced in commands"), got.Stderr)
			require.Contains(t, got.Stderr, fmt.Sprintf("warned.yml:%d:", strings.Count(text, "\n")))
		}
	})

	t.Run("sends code, arguments and variables", func(t *testing.T) {
		r := rig.For(t)
		git := testkit.Need(t, "git", "git")
		r.Write("code/.gitignore", "*.log\n")
		r.Write("code/train.sh", "echo committed")
		r.Output(r.Command(git, "init", "-q", "code"))
		r.Output(r.Command(git, "-C", "code", "add", "."))
		r.Output(r.Command(git, "-C", "code", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "first"))
		r.Write("code/train.sh", `echo edited; printf '<%s>' "$GREETING" "$@" *; wc -c < weights`)
		r.Write("code/untracked", "")
		r.Write("code/ignored.log", "")
		weights := make([]byte, 2<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(weights)
		r.Write("weights", string(weights))
		file := r.Write("configs/code.yml", "type: task\nenv: [GREETING]\nrepos: [../code]\nfiles: [../weights:weights]\ncommands: ['sh train.sh ${{ run.args }}']")

		first := r.TryCLI("apply", "-y", "-f", file, "--", "--name", "a b; c")
		require.Zero(t, first.Code, first.Stderr)
		require.Regexp(t, `edited\n<it's \$HOME><--name><a b; c><train.sh><untracked><weights> *2097152\n$`, first.Stdout)
		require.Contains(t, first.Stderr, "Uploading ../weights")

		second := r.TryCLI("apply", "-y", "-f", file, "--repo-hash", strings.TrimSpace(r.Output(r.Command(git, "-C", "code", "rev-parse", "HEAD"))))
		require.True(t, strings.HasSuffix(second.Stdout, "\ncommitted\n"), "%+v", second)
		require.NotContains(t, second.Stderr, "Uploading")

		require.NoError(t, os.Truncate(r.Path("code/untracked"), 101<<20))
		cliFails(t, r, `(?s)the limit is 100MB.*101MB  untracked`, "apply", "-y", "-f", file)
	})

	t.Run("an idempotency key starts one run", func(t *testing.T) {
		r := rig.For(t)
		args := []string{"apply", "-y", "--idempotency-key", "nightly-1", "-f", cliFile(t, r, r.HoldTask("once"))}
		first := cliJSON[api.Run](t, r, args...)
		require.Equal(t, first.ID, cliJSON[api.Run](t, r, args...).ID)
		r.Release("once")
		r.Reach("once", api.RunDone)
		require.Equal(t, first.ID, cliJSON[api.Run](t, r, args...).ID)
	})

	t.Run("an active name is kept, updated or replaced", func(t *testing.T) {
		r := rig.For(t)
		file := cliFile(t, r, r.HoldTask("again"))
		apply := func(flags ...string) api.Run {
			return cliJSON[api.Run](t, r, append([]string{"apply", "-y", "-f", file}, flags...)...)
		}
		first := apply()
		r.Reach("again", api.RunRunning)
		require.Equal(t, first.ID, apply().ID)
		raised := apply("--priority", "9")
		require.Equal(t, []any{first.ID, 9}, []any{raised.ID, raised.Priority})
		changed := apply("-e", "A=1")
		require.NotEqual(t, first.ID, changed.ID)
		require.Equal(t, api.RunTerminated, r.Run(first.ID).Status)
		require.NotEqual(t, changed.ID, apply("-e", "A=1", "--force").ID)
		r.CLI("delete", "-y", "-f", file)
		require.Empty(t, cliJSON[api.Page[api.Run]](t, r, "ps", "--status", "active").Items)
	})

	t.Run("an admin does not replace a colleague's run by accident", func(t *testing.T) {
		r := rig.For(t)
		guest := r.User(strings.TrimSpace(r.CLI("user", "add", "guest", "--role", "user")))
		theirs := guest.Hold("shared")
		cliFails(t, r, "guest's run.*--force", "apply", "-y", "-f", cliFile(t, r, berthtest.Task("shared", "true")))
		require.False(t, r.Run(theirs.ID).Status.Final())
	})
}
