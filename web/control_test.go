package web

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// recordingControl notes what it is asked to change, so that tests see exactly what got past the rules of access.
// internal/e2e tests the same routes with the real service behind them.
type recordingControl struct {
	store *store.Store

	mu      sync.Mutex
	changes []string
	failure error
	logs    func(ctx context.Context, query control.LogQuery, w io.Writer) error
}

func (c *recordingControl) note(format string, args ...any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changes = append(c.changes, fmt.Sprintf(format, args...))
	return c.failure
}

// take returns the changes since it was last called.
func (c *recordingControl) take() (changes []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes, c.changes = c.changes, nil
	return changes
}

func (c *recordingControl) failWith(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = err
}

func (c *recordingControl) serveLogs(logs func(context.Context, control.LogQuery, io.Writer) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.logs = logs
}

func (c *recordingControl) Submit(ctx context.Context, project string, actor control.Actor, config *spec.Run, key string) (store.Run, error) {
	if err := c.note("submit by %s, admin %t, key %q", actor.User, actor.Admin, key); err != nil {
		return store.Run{}, err
	}
	id := store.NewID()
	return c.store.CreateRun(ctx, store.Run{
		ID: id, Project: project, Name: cmp.Or(config.Name, "run-"+id), Type: config.Type, User: actor.User, ByAdmin: actor.Admin,
		IdempotencyKey: key, SubmittedAt: store.Now(),
	}, config)
}

func (c *recordingControl) SubmitAll(ctx context.Context, project string, actor control.Actor, configs []*spec.Run, _ string) (runs []store.Run, err error) {
	for _, config := range configs {
		run, err := c.Submit(ctx, project, actor, config, "")
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

func (c *recordingControl) Rerun(ctx context.Context, run store.Run, failedOnly bool) (*spec.Run, error) {
	revision, err := c.store.LatestRevision(ctx, run.ID)
	return revision.Config, cmp.Or(err, c.note("rerun %s, failed only %t", run.Name, failedOnly))
}

func (c *recordingControl) SetHeld(_ context.Context, run store.Run, _ control.Actor, held bool) error {
	return c.note("hold %s %t", run.Name, held)
}

func (c *recordingControl) Update(_ context.Context, run store.Run, _ control.Actor, config *spec.Run) error {
	return c.note("update %s as %s", run.Name, config.Name)
}

func (c *recordingControl) Stop(_ context.Context, run store.Run, _ control.Actor, abort bool) error {
	return c.note("stop %s, abort %t", run.Name, abort)
}

func (c *recordingControl) Restart(_ context.Context, run store.Run) error {
	return c.note("restart %s", run.Name)
}

func (c *recordingControl) RetryNow(_ context.Context, run store.Run) error {
	return c.note("retry %s", run.Name)
}

func (c *recordingControl) SetPriority(ctx context.Context, run store.Run, _ control.Actor, priority int) error {
	_, err := c.store.SetPriority(ctx, run.ID, priority)
	return cmp.Or(c.note("priority %s %d", run.Name, priority), err)
}

func (c *recordingControl) DeleteRun(_ context.Context, run store.Run) error {
	return c.note("delete %s", run.Name)
}

func (c *recordingControl) Why(context.Context, store.Run) (api.Why, error) {
	return api.Why{Code: api.WhyNotWaiting}, nil
}

func (c *recordingControl) Queue(context.Context, string, int, int) (api.Queue, error) {
	return api.Queue{}, nil
}

func (c *recordingControl) Plan(_ context.Context, _ string, _ control.Actor, _ spec.Config, maxOffers int) (api.Plan, error) {
	offers := make([]api.Offer, 60)
	offers[0] = api.Offer{Reliability: new(0.99), DownloadMbps: new(800.0), CUDA: "12.4", UsualStartSeconds: new(130.0)}
	return api.Plan{Action: api.ActionCreate, Why: &api.Why{Code: "busy"}, Offers: offers[:min(maxOffers, 60)], TotalOffers: 60}, nil
}

func (c *recordingControl) PlanAll(ctx context.Context, project string, actor control.Actor, configs []spec.Config, maxOffers int) ([]api.Plan, error) {
	plan, err := c.Plan(ctx, project, actor, spec.Config{}, maxOffers)
	return slices.Repeat([]api.Plan{plan}, len(configs)), err
}

func (c *recordingControl) Offers(ctx context.Context, project string, _ *spec.Run, maxOffers int) (api.Plan, error) {
	return c.Plan(ctx, project, control.Actor{}, spec.Config{}, maxOffers)
}

func (c *recordingControl) FindJob(ctx context.Context, run store.Run, query store.JobQuery) (store.Job, error) {
	job, found, err := c.store.FindJob(ctx, run.ID, query)
	if err == nil && !found {
		err = refusal.New(refusal.NotFound, "no such job")
	}
	return job, err
}

func (c *recordingControl) Logs(ctx context.Context, _ store.Run, query control.LogQuery, w io.Writer) error {
	c.mu.Lock()
	logs := c.logs
	c.mu.Unlock()
	if logs == nil {
		return nil
	}
	return logs(ctx, query, w)
}

func (c *recordingControl) ApplyFleet(_ context.Context, _ string, config *spec.Fleet) error {
	return c.note("apply %s", config.Name)
}

func (c *recordingControl) ApplyVolume(ctx context.Context, project string, _ control.Actor, config *spec.VolumeConfig) error {
	if err := c.note("apply volume %s", config.Name); err != nil {
		return err
	}
	return c.store.CreateVolume(ctx, store.Volume{ID: store.NewID(), Project: project, Name: config.Name, Config: store.JSON[spec.VolumeConfig]{V: *config}})
}

func (c *recordingControl) DeleteVolume(_ context.Context, volume store.Volume, _ control.Actor) error {
	return c.note("delete volume %s", volume.Name)
}

func (c *recordingControl) DeleteFleet(_ context.Context, _, name string, numbers []int) error {
	return c.note("delete fleet %s %v", name, numbers)
}

func (c *recordingControl) Drain(_ context.Context, _, fleet string, request api.InstanceRequest) error {
	return c.note("drain %s %q, evict %t", fleet, request.Instance, request.Evict)
}

func (c *recordingControl) Undrain(_ context.Context, _, fleet string, request api.InstanceRequest) error {
	return c.note("undrain %s %q", fleet, request.Instance)
}

func (c *recordingControl) Accept(_ context.Context, _, fleet, instance string) error {
	return c.note("accept %s %q", fleet, instance)
}

func (c *recordingControl) TrustHostKey(_ context.Context, _, fleet, instance string) error {
	return c.note("trust %s %q", fleet, instance)
}

func (c *recordingControl) Policy(context.Context, string) (api.Policy, error) {
	return api.Policy{Config: spec.Policy{Type: spec.TypePolicy}}, nil
}

func (c *recordingControl) ApplyPolicy(_ context.Context, project string, config *spec.Policy) (api.Policy, error) {
	return api.Policy{Config: *config}, c.note("apply the policy of %s", project)
}

func (c *recordingControl) Budgets(context.Context, string) ([]api.Budget, error) {
	return []api.Budget{{Name: "$50 a day", Period: spec.PeriodDay, Unit: api.UnitDollars, Limit: 50, Used: 20, Forecast: 60}}, nil
}

func (c *recordingControl) Share(context.Context, string) (api.Share, error) {
	return api.Share{Users: []api.Standing{{Name: "owner", Weight: 1}}, Projects: []api.Standing{}}, nil
}

func (c *recordingControl) Pools(context.Context) ([]api.Pool, error) {
	return []api.Pool{{Name: "campus", Leaving: []api.LeavingProject{{Name: "main", Runs: []string{"main/theirs"}}}}}, nil
}

func (c *recordingControl) ApplyPool(_ context.Context, config *spec.Pool) (api.Pool, error) {
	return api.Pool{Name: config.Name, Config: config}, c.note("apply pool %s", config.Name)
}

func (c *recordingControl) DeletePool(_ context.Context, name string) (api.Pool, error) {
	return api.Pool{Name: name}, c.note("delete pool %s", name)
}

func (c *recordingControl) HostByID(context.Context, string) (*host.Host, error) {
	return nil, host.ErrUnreachable
}

func (c *recordingControl) Healthy(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}
