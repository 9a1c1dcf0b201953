package e2e

import (
	"context"
	"encoding/json"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// playRenting has hooks refuse one run and amend another, which rents the second offer as the first is sold out.
func playRenting(t *testing.T, main *berthtest.Rig, connection client.Client) {
	w := worker.New(connection, "fixtures", worker.Options{})
	w.RegisterActivityWithOptions(&fixtureWorker{t: t}, activity.RegisterOptions{})
	require.NoError(t, w.Start())
	t.Cleanup(w.Stop)

	r := main.User(main.Token)
	r.Project = "renter"
	r.Apply(berthtest.Config{"type": "fleet", "name": "cloud", "nodes": "0..1", "idle_duration": "1s"})
	r.Submit(berthtest.Task("refused", "true"))
	run := r.Submit(berthtest.Task("hooked", `[ "$ADDED" = yes ]`).Queued())
	r.Reach("refused", api.RunFailed)
	r.Reach("hooked", api.RunDone)
	require.NoError(t, connection.GetWorkflow(t.Context(), run.WorkflowID, "").Get(t.Context(), nil))
	r.Until("the machine to go", func() bool { return len(berthtest.Get[api.Fleet](r, "fleets/cloud").Instances) == 0 })
}

// fixtureWorker serves three hooks, and a backend with one machine.
type fixtureWorker struct {
	t       *testing.T
	mu      sync.Mutex
	machine backend.Machine
}

func (w *fixtureWorker) Admit(_ context.Context, in hook.AdmitInput) (hook.AdmitResult, error) {
	if in.Run.Name == "refused" {
		return hook.AdmitResult{Refuse: "over budget"}, nil
	}
	return hook.AdmitResult{Amend: map[string]json.RawMessage{"priority": json.RawMessage("7")}}, nil
}

func (w *fixtureWorker) BeforeStart(context.Context, json.RawMessage) (hook.BeforeStartResult, error) {
	return hook.BeforeStartResult{Env: map[string]string{"ADDED": "yes"}}, nil
}

func (w *fixtureWorker) AfterFinish(context.Context, json.RawMessage) error { return nil }

func (w *fixtureWorker) Offers(context.Context, backend.Query) ([]backend.Offer, error) {
	cheap := backend.Offer{Region: "here", InstanceType: "sold-out", CPUs: 2, MemoryGB: 8, DiskGB: 100, Price: 1, Available: true}
	dear := cheap
	dear.InstanceType, dear.Price = "in-stock", 2
	return []backend.Offer{cheap, dear}, nil
}

func (w *fixtureWorker) Create(_ context.Context, request backend.CreateRequest) (backend.Machine, error) {
	if request.Offer.InstanceType == "sold-out" {
		return backend.Machine{}, temporal.NewNonRetryableApplicationError("sold out", string(backend.NoCapacity), nil)
	}
	server, err := sshtest.Launch(w.t.TempDir(), sshtest.Config{AuthorizedKeys: []string{request.SSHPublicKey}, Env: []string{withoutDocker}})
	if err != nil {
		return backend.Machine{}, err
	}
	w.t.Cleanup(server.Close)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.machine = backend.Machine{
		ID: "1", Name: request.Name, Region: "here", State: backend.Running, SSHHost: server.Address, SSHPort: server.Port, SSHUser: server.User,
	}
	return w.machine, nil
}

func (w *fixtureWorker) Get(context.Context, backend.Ref) (backend.Machine, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.machine, nil
}

func (w *fixtureWorker) List(_ context.Context, filter backend.Filter) ([]backend.Machine, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.machine.State != backend.Running || !filter.Matches(w.machine.Name) {
		return []backend.Machine{}, nil
	}
	return []backend.Machine{w.machine}, nil
}

func (w *fixtureWorker) Delete(context.Context, backend.Ref) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.machine.State = backend.Gone
	return nil
}
