package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// cliTerminal is berth on a terminal of its own.
type cliTerminal struct {
	t      *testing.T
	rig    *berthtest.Rig
	keys   *os.File
	screen string // the path of all that was shown
	read   int
	exited chan int
}

func cliOnTerminal(t *testing.T, r *berthtest.Rig, args ...string) *cliTerminal {
	t.Helper()
	screen, err := os.CreateTemp(r.Dir, "screen")
	require.NoError(t, err)
	cmd := r.ClientCommand(args...)
	keys, err := pty.Start(cmd)
	require.NoError(t, err)
	term := &cliTerminal{t: t, rig: r, keys: keys, screen: screen.Name(), exited: make(chan int, 1)}
	go func() {
		_, _ = io.Copy(screen, keys) // ends when berth does
		_, _ = screen.Close(), cmd.Wait()
		term.exited <- cmd.ProcessState.ExitCode()
	}()
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), keys.Close()
		if t.Failed() {
			t.Logf("the terminal:\n%s", term.shown())
		}
	})
	return term
}

func (c *cliTerminal) shown() string {
	text, _ := os.ReadFile(c.screen)
	return string(text)
}

// answer waits for new text, and then types.
func (c *cliTerminal) answer(text, keys string) {
	c.t.Helper()
	c.rig.Until(text, func() bool { return len(c.exited) > 0 || strings.Contains(c.shown()[c.read:], text) })
	require.Contains(c.t, c.shown()[c.read:], text)
	c.read += strings.Index(c.shown()[c.read:], text) + len(text)
	if keys != "" {
		_, err := c.keys.WriteString(keys)
		require.NoError(c.t, err)
	}
}

func (c *cliTerminal) exitCode() int {
	c.t.Helper()
	c.rig.Until("berth to exit", func() bool { return len(c.exited) > 0 })
	return <-c.exited
}

func TestCLICtrlC(t *testing.T) {
	t.Parallel()
	const ctrlC = "\x03"
	rig := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})

	t.Run("continue, stop and abort", func(t *testing.T) {
		r := rig.For(t)
		file := cliFile(t, r, berthtest.Task("stubborn", `trap 'echo checkpoint' INT`, "echo first", r.Gate("more"), "echo second", "while :; do sleep 1 || :; done"))
		term := cliOnTerminal(t, r, "apply", "-f", file)
		term.answer("[y/N]", "y\n")
		term.answer("first", ctrlC)
		term.answer("[s]top stubborn", "")
		r.Release("more")
		r.Until("the second line", func() bool { return strings.Contains(r.Logs("stubborn"), "second") })
		require.NotContains(t, term.shown(), "second", "the log waits while the question stands")
		term.answer("", "c\n")
		term.answer("second", ctrlC)
		term.answer("[s]top stubborn", "s\n")
		term.answer("checkpoint", ctrlC)
		term.answer("[a]bort", "a\n")
		require.NotZero(t, term.exitCode())
		require.Equal(t, api.ReasonAbortedByUser, r.Run("stubborn").Reason)
		require.Equal(t, 1, strings.Count(term.shown(), "first"))
	})

	t.Run("detaching leaves the run, and a waiting run says why", func(t *testing.T) {
		r := rig.For(t)
		term := cliOnTerminal(t, r, "apply", "-y", "-f", cliFile(t, r, r.HoldTask("holder")))
		term.answer("held", ctrlC)
		term.answer("[d]etach", ctrlC)
		require.Equal(t, 130, term.exitCode())

		waiter := r.Spawn("waiter", r.ClientCommand("apply", "-y", "-f", cliFile(t, r, r.HoldTask("waiter"))))
		r.Until("the reason for waiting", func() bool {
			_, story, _ := strings.Cut(waiter.Log(), "waiter: pending")
			return strings.Contains(story, "holder")
		})
		waiter.Signal(os.Interrupt)
		code, err := waiter.Wait()
		require.NoError(t, err)
		require.Equal(t, 130, code)
		require.Equal(t, []api.RunStatus{api.RunRunning, api.RunPending}, []api.RunStatus{r.Run("holder").Status, r.Run("waiter").Status})
	})

	t.Run("a typed secret is not shown", func(t *testing.T) {
		r := rig.For(t)
		term := cliOnTerminal(t, r, "secret", "set", "TYPED")
		term.answer("Value of TYPED:", "hunter2\r")
		require.Zero(t, term.exitCode())
		require.NotContains(t, term.shown(), "hunter2")
	})
}

func TestCLIFollowsAServiceThroughAnUpdate(t *testing.T) {
	t.Parallel()
	serve := testkit.Need(t, "python3", "python3") + ` -m http.server "$BERTH_PORT" --bind 127.0.0.1`
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 2})
	file := cliFile(t, r, berthtest.Task("site", "echo version $V", serve).With("type", "service").With("port", 8000))
	term := cliOnTerminal(t, r, "apply", "-y", "-f", file, "-e", "V=1")
	address := r.URL + "/proxy/services/main/site/"
	term.answer("serving at "+address+"; in a browser, open "+address+api.OpenPath, "")
	require.Contains(t, r.CLI("apply", "-y", "-d", "-f", file, "-e", "V=2"), "Updated site")
	term.answer("version 2", "")
	r.Until("the old replica to go", func() bool { return len(r.Run("site").Jobs) == 1 })
	require.Contains(t, r.CLI("logs", "site"), "version 2")
	require.Contains(t, r.CLI("logs", "site", "--replica", "0"), "version 1")
	r.CLI("stop", "-y", "-x", "site")
	require.NotZero(t, term.exitCode())
	require.Equal(t, []int{1, 1}, []int{strings.Count(term.shown(), "version 1"), strings.Count(term.shown(), "version 2")})
}

func TestCLILogHasNoGapOrRepeatAcrossRestarts(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	const parts, lines = 5, 3000
	var commands []string
	var want strings.Builder
	for part := range parts {
		commands = append(commands, r.Gate(fmt.Sprint(part)), fmt.Sprintf("seq %d %d", part*lines+1, (part+1)*lines))
	}
	for line := range parts * lines {
		fmt.Fprintln(&want, line+1)
	}
	stdout, err := os.Create(r.Path("stdout"))
	require.NoError(t, err)
	defer func() { _ = stdout.Close() }()
	var stderr strings.Builder
	cmd := r.ClientCommand("apply", "-y", "-f", cliFile(t, r, berthtest.Task("count", append(commands, "exit 5")...)))
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	require.NoError(t, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	streamed := func() string {
		text, _ := os.ReadFile(stdout.Name())
		return string(text)
	}
	await := func(part int) {
		r.Release(fmt.Sprint(part))
		r.Until("the log", func() bool { return strings.HasSuffix(streamed(), fmt.Sprintln((part+1)*lines)) })
	}

	await(0)
	r.Kill()
	r.Release("1")
	r.Start()
	await(2)
	r.Stop()
	r.Release("3")
	r.Start()
	await(4)

	require.Error(t, cmd.Wait())
	require.Equal(t, 5, cmd.ProcessState.ExitCode(), stderr.String())
	require.True(t, strings.HasSuffix(streamed(), "\n\n"+want.String()), "the streamed log differs from the job's")
	require.Contains(t, stderr.String(), "Lost berthd")
}
