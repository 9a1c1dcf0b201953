package berthtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// Send makes a request, whatever its status. Path and body are as in Request.
func (r *Rig) Send(method, path string, body any) Reply {
	r.t.Helper()
	reply, err := r.Do(Request{Method: method, Path: path, Body: body})
	require.NoError(r.t, err)
	return reply
}

// API makes a request that must succeed, and decodes the reply into result unless that is nil.
func (r *Rig) API(method, path string, body, result any) {
	r.t.Helper()
	require.NoError(r.t, r.Call(method, path, body, result))
}

// Get returns the JSON at a path.
func Get[T any](r *Rig, path string) (result T) {
	r.t.Helper()
	r.API(http.MethodGet, path, nil, &result)
	return result
}

// Submit posts a run.
func (r *Rig) Submit(config Config) (run api.Run) {
	r.t.Helper()
	r.API(http.MethodPost, "runs", config, &run)
	return run
}

// Apply gives a configuration to `berth apply -y`, with any further flags, and returns its stdout.
func (r *Rig) Apply(config Config, flags ...string) string {
	r.t.Helper()
	text, err := json.Marshal(config)
	require.NoError(r.t, err)
	path := r.Write(fmt.Sprintf("%s-%s.yml", config["type"], config["name"]), string(text))
	return r.CLI(append([]string{"apply", "-y", "-f", path}, flags...)...)
}

// Lab starts one SSH host for each count of GPUs, on 127.0.0.2 and up, and applies them as the fleet "lab".
func (r *Rig) Lab(gpus ...int) []*sshtest.Server {
	r.t.Helper()
	hosts := make([]*sshtest.Server, len(gpus))
	for i, count := range gpus {
		hosts[i] = sshtest.Start(r.t, sshtest.Config{
			Address: fmt.Sprintf("127.0.0.%d", i+2), GPUs: count, Env: []string{"DOCKER_HOST=unix://" + r.Path("no-docker.sock")},
		})
	}
	r.Apply(SSHFleet("lab", hosts...))
	return hosts
}

// Hold submits HoldTask(name), which keeps its blocks until Release.
func (r *Rig) Hold(name string) api.Run {
	r.t.Helper()
	return r.Submit(r.HoldTask(name))
}

// Release opens a gate.
func (r *Rig) Release(name string) {
	r.t.Helper()
	require.NoError(r.t, r.OpenGate(name))
}

// Run returns a run by name or ID.
func (r *Rig) Run(name string) api.Run {
	r.t.Helper()
	return Get[api.Run](r, "runs/"+name)
}

// Reach waits until a run has one of the statuses, and fails at once if it ends in another.
func (r *Rig) Reach(name string, statuses ...api.RunStatus) api.Run {
	r.t.Helper()
	var run api.Run
	err := Poll(name, func() bool {
		run = r.Run(name)
		return run.Status.Final() || slices.Contains(statuses, run.Status)
	})
	if err != nil || !slices.Contains(statuses, run.Status) {
		r.t.Fatalf("%s is %s, not %s (%s: %s); its log:\n%s", name, run.Status, statuses, run.Reason, run.Message,
			tail(string(r.Send(http.MethodGet, "runs/"+name+"/logs", nil).Body)))
	}
	return run
}

// Logs returns the log of job 0 of a run's last attempt, so far.
func (r *Rig) Logs(name string) string {
	r.t.Helper()
	reply := r.Send(http.MethodGet, "runs/"+name+"/logs", nil)
	require.Equal(r.t, http.StatusOK, reply.Status, "%s", reply.Body)
	return string(reply.Body)
}

// AwaitStarts waits until that many Started events have the prefix, and returns their names in order.
func (r *Rig) AwaitStarts(prefix string, count int) []string {
	r.t.Helper()
	r.Until(fmt.Sprintf("%d starts of %s*", count, prefix), func() bool { return len(r.Starts(prefix)) >= count })
	return r.Starts(prefix)
}
