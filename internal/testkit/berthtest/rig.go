package berthtest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/pgtest"
)

// binaries is set by Main.
var binaries func() (Binaries, error)

// SignInLink finds the link that berthd prints.
var SignInLink = regexp.MustCompile(`https?://\S+/signin\?code=\S+`)

// Main is the body of TestMain for a package that uses Start.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "berthtest-bin")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	defer pgtest.StopShared()
	binaries = sync.OnceValues(func() (Binaries, error) { return Build(dir) })
	m.Run()
}

// Built returns the binaries, which are built when they are first needed.
func Built(t testing.TB) Binaries {
	t.Helper()
	require.NotNil(t, binaries, "TestMain must call berthtest.Main")
	built, err := binaries()
	require.NoError(t, err)
	return built
}

// OnPostgres reports whether the suite was asked to run on PostgreSQL.
func OnPostgres() bool {
	switch database := os.Getenv("BERTH_TEST_DATABASE"); database {
	case "", "sqlite":
		return false
	case "postgres":
		return true
	default:
		panic(fmt.Sprintf("BERTH_TEST_DATABASE must be sqlite or postgres, not %q", database))
	}
}

// Rig is an Installation that ends with its test, and fails the test instead of returning errors.
type Rig struct {
	*Installation
	t testing.TB
}

// New prepares a rig without starting berthd. If the test fails, berthd's log is shown.
func New(t testing.TB, options Options) *Rig {
	t.Helper()
	if options.DatabaseURL == "" && OnPostgres() {
		options.DatabaseURL = pgtest.Database(t)
	}
	installation, err := Install(Built(t), options)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() && installation.Server != nil {
			t.Logf("berthd's log:\n%s", tail(installation.Server.Log()))
		}
		require.NoError(t, installation.Close())
	})
	return &Rig{Installation: installation, t: t}
}

// Start returns a rig whose berthd is healthy.
func Start(t testing.TB, options Options) *Rig {
	t.Helper()
	r := New(t, options)
	r.Start()
	return r
}

// For returns the same installation, failing a subtest instead.
func (r *Rig) For(t testing.TB) *Rig { return &Rig{Installation: r.Installation, t: t} }

// User returns a view whose HTTP and CLI helpers use another token. It must not start or stop berthd.
func (r *Rig) User(token string) *Rig {
	view := *r.Installation
	view.Token = token
	return &Rig{Installation: &view, t: r.t}
}

// AddMember makes a user with a role in the project, and returns the rig as that user.
func (r *Rig) AddMember(name string, role api.Role) *Rig {
	r.t.Helper()
	var user api.User
	r.API("POST", "/api/v1/users", api.UserRequest{Name: name}, &user)
	r.API("PUT", "members/"+name, api.MemberRequest{Role: role}, nil)
	return r.User(user.Token)
}

// Start starts berthd, at first or again, and waits until it is healthy.
func (r *Rig) Start() {
	r.t.Helper()
	require.NoError(r.t, r.Launch())
}

// Kill is kill -9 of berthd.
func (r *Rig) Kill() { r.Server.Kill() }

// Stop shuts berthd down with SIGTERM.
func (r *Rig) Stop() {
	r.t.Helper()
	require.NoError(r.t, r.Server.Terminate())
}

// Restart is Kill, then Start.
func (r *Rig) Restart() {
	r.t.Helper()
	r.Kill()
	r.Start()
}

// Write writes a file in the rig's folder and returns its path.
func (r *Rig) Write(name, content string) string {
	r.t.Helper()
	path, err := r.WriteFile(name, content)
	require.NoError(r.t, err)
	return path
}

// Until polls done, and fails the test if Patience runs out.
func (r *Rig) Until(what string, done func() bool) {
	r.t.Helper()
	require.NoError(r.t, Poll(what, done))
}

// Spawn runs a command in the background until the test ends. If the test fails, its output is shown.
func (r *Rig) Spawn(name string, cmd *exec.Cmd) *Process {
	r.t.Helper()
	process, err := Spawn(cmd, r.Path(name+".log"))
	require.NoError(r.t, err)
	r.t.Cleanup(func() {
		process.Kill()
		if r.t.Failed() {
			r.t.Logf("output of %s:\n%s", name, tail(process.Log()))
		}
	})
	return process
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Exec runs a command to its end, whatever its exit code.
func (r *Rig) Exec(cmd *exec.Cmd) Result {
	r.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 5*time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = dieWithParent()
	}
	require.NoError(r.t, cmd.Start())
	limit := time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	require.True(r.t, limit.Stop(), "%s ran for over %s:\n%s%s", cmd, Patience, &stdout, &stderr)
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(r.t, err)
	}
	return Result{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// Output runs a command that must succeed, and returns its stdout.
func (r *Rig) Output(cmd *exec.Cmd) string {
	r.t.Helper()
	result := r.Exec(cmd)
	require.Zero(r.t, result.Code, "%s:\n%s%s", cmd, result.Stdout, result.Stderr)
	return result.Stdout
}

// TryCLI runs berth, whatever its exit code.
func (r *Rig) TryCLI(args ...string) Result {
	r.t.Helper()
	return r.Exec(r.ClientCommand(args...))
}

// CLI runs berth, which must succeed, and returns its stdout.
func (r *Rig) CLI(args ...string) string {
	r.t.Helper()
	return r.Output(r.ClientCommand(args...))
}
