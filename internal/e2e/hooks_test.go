package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/worker"
)

// temporalCommand prepares a program to run after `eval "$(berth temporal env)"`.
func (p tenant) temporalCommand(program string, args ...string) *exec.Cmd {
	const script = `eval "$("$0" temporal env)" && exec "$@"`
	cmd := p.Command("sh", append([]string{"-c", script, p.Binaries.Berth(), program}, args...)...)
	cmd.Env = p.ClientCommand().Env
	return cmd
}

// applyLab gives the project a host of its own.
func (p tenant) applyLab() {
	host := sshtest.Start(p.t, sshtest.Config{})
	text, err := json.Marshal(berthtest.SSHFleet("lab", host).With("blocks", 1))
	require.NoError(p.t, err)
	p.CLI("apply", "-y", "-f", p.Write(p.own("lab.yml"), string(text)))
}

// workerEnv guards this process's own environment, from which worker.New reads.
var workerEnv sync.Mutex

// serve runs a worker in this process until the test ends.
func (p tenant) serve(taskQueue string, register func(*worker.Worker)) {
	p.t.Helper()
	variables := p.Output(p.temporalCommand("env", "-0"))
	workerEnv.Lock()
	defer workerEnv.Unlock()
	for variable := range strings.SplitSeq(variables, "\x00") {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TEMPORAL_") {
			require.NoError(p.t, os.Setenv(name, value))
			defer func() { _ = os.Unsetenv(name) }()
		}
	}
	w, err := worker.New(p.t.Context(), taskQueue)
	require.NoError(p.t, err)
	register(w)
	ended := make(chan error)
	go func() { ended <- w.Run(p.t.Context()) }()
	p.t.Cleanup(func() { require.NoError(p.t, <-ended) })
}

// hookScenario is played in a project that has its hooks, whose task queue is named after it.
type hookScenario struct {
	hooks []berthtest.Config
	play  func(*testing.T, tenant)
}

func hookAt(point, activity string) berthtest.Config {
	return berthtest.Config{"point": point, "activity": activity, "timeout": "2m"}
}

func TestHooks(t *testing.T) {
	t.Parallel()
	admit, prepare, notify := hookAt("admit", "Check"), hookAt("before_start", "Prepare"), hookAt("after_finish", "Notify")
	scenarios := map[string]hookScenario{
		"policy":     {[]berthtest.Config{admit}, admitRefusesAndAmends},
		"service":    {[]berthtest.Config{admit}, admitJudgesEveryRevision},
		"payloads":   {[]berthtest.Config{admit, prepare, notify}, hooksSeeNoValues},
		"late-admit": {[]berthtest.Config{admit}, aRunWaitsForItsAdmitWorker},
		"late-start": {[]berthtest.Config{prepare}, aMissingWorkerHoldsNoBlocks},
		"blocked":    {[]berthtest.Config{admit.With("timeout", "1s")}, aBlockingHookFailsTheRun},
		"large":      {[]berthtest.Config{admit}, hooksAreSentConfigurationsUpToALimit},
		"ignored": {
			[]berthtest.Config{admit.With("timeout", "1s").With("on_failure", "ignore"), prepare.With("on_failure", "ignore")}, ignoredFailuresAreEvents,
		},
	}
	var hooks []berthtest.Config
	projects := map[string][]cloud.Config{}
	for name, s := range scenarios {
		projects[name] = nil
		for _, h := range s.hooks {
			hooks = append(hooks, h.With("projects", []string{name}).With("task_queue", name+"-"+h["point"].(string)))
		}
	}
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1, ServerYML: serverYML(t, projects, hooks...)})
	sideBySide(t, scenarios, func(t *testing.T, name string, s hookScenario) {
		p := tenantOf(t, r, name)
		p.applyLab()
		s.play(t, p)
	})
}

func (p tenant) serveAdmit(admit func(spec.Run) hook.AdmitResult) {
	p.serve(p.Project+"-admit", func(w *worker.Worker) {
		w.Admit("Check", func(_ context.Context, in hook.AdmitInput) (hook.AdmitResult, error) {
			var config spec.Run
			if err := json.Unmarshal(in.Run.Config, &config); err != nil {
				return hook.AdmitResult{}, worker.Permanent(err)
			}
			return admit(config), nil
		})
	})
}

func amendment(text string) (result hook.AdmitResult) {
	if err := json.Unmarshal([]byte(text), &result.Amend); err != nil {
		panic(err)
	}
	return result
}

func hooksAreSentConfigurationsUpToALimit(t *testing.T, p tenant) {
	p.serveAdmit(func(spec.Run) hook.AdmitResult { return hook.AdmitResult{} })
	for name, brackets := range map[string]int{"largest": 316_000, "too-large": 317_000} { // JSON writes each in six bytes
		text := "type: task\nname: " + name + "\nretry: true\ncommands: [': \"" + strings.Repeat("<", brackets) + "\"']\n"
		p.API(http.MethodPost, "runs", text, nil)
	}
	p.Reach("largest", api.RunDone)
	refused := p.Reach("too-large", api.RunFailed)
	require.Equal(t, api.ReasonHookFailed, refused.Reason)
	require.Contains(t, refused.Message, "a hook can be sent 1900000")
}

func admitRefusesAndAmends(t *testing.T, p tenant) {
	verdicts := map[string]hook.AdmitResult{
		"refused":   {Refuse: "over budget"},
		"amended":   amendment(`{"priority": 7, "max_duration": "1h", "retry": null, "env": {"ADDED": "by the hook", "KEPT": null}}`),
		"misspelt":  amendment(`{"max_duraton": "1h"}`),
		"renamed":   amendment(`{"name": "another"}`),
		"no-secret": amendment(`{"env": {"TOKEN": "${{ secrets.missing }}"}}`),
	}
	p.serveAdmit(func(config spec.Run) hook.AdmitResult { return verdicts[config.Name] })
	for name := range verdicts {
		p.Submit(berthtest.Task(name, `echo "$KEPT $ADDED"`).Queued().With("priority", 90).With("env", berthtest.Config{"KEPT": "kept"}))
	}

	refused := p.Reach("refused", api.RunFailed)
	require.Equal(t, api.ReasonRefusedByHook, refused.Reason)
	require.Contains(t, refused.Message, "over budget")
	for name, want := range map[string]string{"misspelt": "max_duration", "renamed": "type or name", "no-secret": "has no secret missing"} {
		run := p.Reach(name, api.RunFailed)
		require.Equal(t, api.ReasonHookFailed, run.Reason)
		require.Contains(t, run.Message, want)
	}
	amended := p.Reach("amended", api.RunDone)
	require.Equal(t, "kept by the hook\n", p.Logs("amended"))
	require.Equal(t, 7, amended.Priority)
	require.Contains(t, string(amended.Config), `"max_duration":3600`)
	require.NotContains(t, string(amended.Config), `"retry"`)
}

func admitJudgesEveryRevision(t *testing.T, p tenant) {
	p.serveAdmit(func(config spec.Run) hook.AdmitResult {
		if _, found := config.Env["FORBIDDEN"]; found {
			return hook.AdmitResult{Refuse: "that variable is forbidden"}
		}
		return amendment(`{"env": {"TEAM": "research"}}`)
	})
	address, err := berthtest.FreeAddress()
	require.NoError(t, err)
	_, port, _ := strings.Cut(address, ":")
	service := berthtest.Task("site", p.Stamp(berthtest.Started, "site-$TEAM"), p.Gate("never")).With("type", "service").With("port", port)
	p.Submit(service)
	require.Equal(t, []string{"site-research"}, p.AwaitStarts("site-", 1))
	job := p.Reach("site", api.RunRunning).Jobs[0].ID

	p.API(http.MethodPut, "runs/site", service.With("env", berthtest.Config{"FORBIDDEN": "1"}), nil)
	p.Until("the refusal", func() bool { return strings.Contains(p.said("run=site"), "Revision 2 was not applied") })
	require.Equal(t, 1, p.Run("site").Revision)

	p.API(http.MethodPut, "runs/site", service, nil)
	p.Until("the third revision", func() bool { return p.Run("site").Revision == 3 })
	run := p.Run("site")
	require.Contains(t, string(run.Config), "TEAM")
	require.NotContains(t, p.said("run=site"), "No longer needed", "the same file, amended in the same way, restarts nothing")
	require.NotContains(t, run.Message, "Updating")
	require.Equal(t, job, run.Jobs[0].ID)

	p.CLI("restart", "site")
	p.Until("a restart to outlast the amendment", func() bool { return strings.Contains(p.said("run=site"), "No longer needed") })
}

func hooksSeeNoValues(t *testing.T, p tenant) {
	const plain, secret = "plain-value-9c1f", "secret-value-4e7a"
	prepared, finished := make(chan hook.BeforeStartInput, 10), make(chan hook.AfterFinishInput, 10)
	p.serveAdmit(func(spec.Run) hook.AdmitResult { return amendment(`{"env": {"ADDED": "1"}}`) })
	p.servePrepare(func(in hook.BeforeStartInput) (map[string]string, error) {
		prepared <- in
		return map[string]string{"TRACKING": "it's $(attempt) 1"}, nil
	})
	p.serve(p.Project+"-after_finish", func(w *worker.Worker) {
		w.AfterFinish("Notify", func(_ context.Context, in hook.AfterFinishInput) error { finished <- in; return nil })
	})
	p.CLI("secret", "set", "token", secret)
	p.Submit(berthtest.Task("task", `echo "$TRACKING ${#PLAIN} ${#TOKEN}"`, "exit 3").
		With("env", berthtest.Config{"PLAIN": plain, "TOKEN": "${{ secrets.token }}"}))
	run := p.Reach("task", api.RunFailed)
	require.Equal(t, "it's $(attempt) 1 16 17\n", p.Logs("task"))

	temporal := p.Temporal()
	require.NoError(t, temporal.GetWorkflow(t.Context(), run.WorkflowID, "").Get(t.Context(), nil))
	start, end := <-prepared, <-finished
	require.Equal(t, []string{run.Jobs[0].Instance}, start.Instances)
	require.Equal(t, []string{run.ID, "failed", "job_failed"}, []string{end.Run.ID, end.Status, end.Reason})
	require.Contains(t, string(end.Run.Config), `"PLAIN":null,"TOKEN":"${{ secrets.token }}"`)

	var history []byte
	for events := temporal.GetWorkflowHistory(t.Context(), run.WorkflowID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(t, err)
		encoded, err := event.Marshal()
		require.NoError(t, err)
		history = append(history, encoded...)
	}
	require.Contains(t, string(history), `"PLAIN"`)
	require.NotContains(t, string(history), plain)
	require.NotContains(t, string(history), secret)
}

func (p tenant) servePrepare(prepare func(hook.BeforeStartInput) (map[string]string, error)) {
	p.serve(p.Project+"-before_start", func(w *worker.Worker) {
		w.BeforeStart("Prepare", func(_ context.Context, in hook.BeforeStartInput) (hook.BeforeStartResult, error) {
			env, err := prepare(in)
			return hook.BeforeStartResult{Env: env}, err
		})
	})
}

func aRunWaitsForItsAdmitWorker(t *testing.T, p tenant) {
	p.Submit(berthtest.Task("task", "true"))
	p.awaitWhy("task", api.WhyHook, "needs a worker on the task queue late-admit-admit")
	unhooked := tenantOf(t, p.Rig, "main")
	unhooked.Submit(berthtest.Task("task", "true"))
	unhooked.Reach("task", api.RunDone)

	p.serveAdmit(func(spec.Run) hook.AdmitResult { return hook.AdmitResult{} })
	p.Reach("task", api.RunDone)
}

func aMissingWorkerHoldsNoBlocks(t *testing.T, p tenant) {
	p.Submit(berthtest.Task("task", "true"))
	p.awaitWhy("task", api.WhyHook, "Next try at")
	p.Until("its blocks to be free", func() bool { return berthtest.Get[api.Fleet](p.Rig, "fleets/lab").Instances[0].BusyBlocks() == 0 })

	p.servePrepare(func(hook.BeforeStartInput) (map[string]string, error) { return nil, nil })
	p.API(http.MethodPost, "runs/task/retry", nil, nil)
	require.Equal(t, 1, p.Reach("task", api.RunDone).Attempt)
}

func aBlockingHookFailsTheRun(t *testing.T, p tenant) {
	p.Submit(berthtest.Task("task", "true").Queued())
	run := p.Reach("task", api.RunFailed)
	require.Equal(t, api.ReasonHookFailed, run.Reason)
	require.Equal(t, "The admit hook Check failed: no worker on the task queue blocked-admit answered within 1s", run.Message)
}

func ignoredFailuresAreEvents(t *testing.T, p tenant) {
	p.servePrepare(func(hook.BeforeStartInput) (map[string]string, error) {
		return nil, worker.Permanent(errors.New("the tracker is down"))
	})
	p.Submit(berthtest.Task("task", "true"))
	p.Reach("task", api.RunDone)
	require.Contains(t, p.said("run=task"), "The admit hook Check failed: no worker")
	require.Contains(t, p.said("run=task"), "The before_start hook Prepare failed: the tracker is down")
}
