package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// buildExamples builds the example workers as a module of their own, which can import nothing internal.
// It asks for the versions that Berth does, so the module cache and the build cache serve it.
func buildExamples(t *testing.T) (binDir string) {
	dir := t.TempDir()
	for _, name := range []string{"webhook", "backend"} {
		require.NoError(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(berthtest.SourcePath(t, "examples/"+name))))
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(berthtest.SourcePath(t, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	const berth = "github.com/berth-run/berth"
	offline := []string{"GOPROXY=off", "GOWORK=off"}
	berthtest.RunTool(t, dir, offline, "go", "mod", "edit", "-module=example.com/workers", "-require="+berth+"@v0.0.0", "-replace="+berth+"="+berthtest.SourcePath(t, "."))
	binDir = filepath.Join(dir, "bin")
	berthtest.RunTool(t, dir, offline, "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binDir+string(filepath.Separator), "./...")
	return binDir
}

func TestExampleWorkers(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "sshd", "openssh-server")
	bin := buildExamples(t)
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1, ServerYML: serverYML(t,
		map[string][]cloud.Config{"renter": {{Type: cloud.Custom, Name: "loopback", TaskQueue: "loopback", RateFactor: 10}}},
		hookAt("after_finish", "Notify").With("task_queue", "webhook").With("projects", []string{"main"}),
	)})
	sideBySide(t, map[string]func(*testing.T){
		"webhook":      func(t *testing.T) { theWebhookIsPosted(t, tenantOf(t, r, "main"), filepath.Join(bin, "webhook")) },
		"backend":      func(t *testing.T) { aCustomBackendRents(t, tenantOf(t, r, "renter"), filepath.Join(bin, "backend")) },
		"temporal CLI": func(t *testing.T) { theTemporalCLIConnects(t, tenantOf(t, r, "main")) },
	}, func(t *testing.T, _ string, play func(*testing.T)) { play(t) })
}

func theWebhookIsPosted(t *testing.T, p tenant, program string) {
	var posts atomic.Int32
	var body atomic.Value
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body)
		if posts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if strings.Contains(string(text), "main/hello") {
			body.Store(string(text))
		}
	}))
	defer chat.Close()
	cmd := p.temporalCommand(program)
	cmd.Env = append(cmd.Env, "WEBHOOK_URL="+chat.URL)
	process := p.Spawn("webhook", cmd)

	run := p.Submit(berthtest.Task("hello", "true"))
	p.Until("the post to be repeated", func() bool { return body.Load() != nil || process.Exited() })
	require.Equal(t, `{"text":"main/hello of `+run.User+`: done (all_jobs_done)"}`, body.Load())
	require.NoError(t, process.Terminate())
}

func aCustomBackendRents(t *testing.T, p tenant, program string) {
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(berthtest.Task("task", `echo "$HOME"`).Queued())
	p.awaitWhy("task", api.WhyBackendFailed, "no worker is listening on the task queue loopback")

	process := p.Spawn("backend", p.temporalCommand(program))
	t.Cleanup(func() { require.NoError(t, process.Terminate()) }) // it then stops its machines
	require.Equal(t, "loopback", p.Reach("task", api.RunDone).Jobs[0].Backend)
	home := strings.TrimSpace(p.Logs("task"))
	require.Contains(t, home, "berth-machine")
	p.Until("the machine to go", func() bool { return len(p.instances()) == 0 })
	require.NoDirExists(t, home)
	require.Positive(t, p.cost(api.CostByRun).Used.Dollars)
}

func theTemporalCLIConnects(t *testing.T, p tenant) {
	described := p.Output(p.temporalCommand(berthtest.TemporalCLI(t), "workflow", "describe", "--workflow-id", "broker/main", "--output", "json"))
	require.Contains(t, described, "WORKFLOW_EXECUTION_STATUS_RUNNING")
}
