package app

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/readmodel"
)

func (p *Project) actor() control.Actor {
	return control.Actor{User: p.caller.Name(), Admin: p.caller.Admin()}
}

func checkRun(config spec.Config) error {
	if config.Run == nil {
		return refusal.New(refusal.Invalid, "this is the configuration of a fleet, not of a run: apply it as a fleet")
	}
	return nil
}

// mayRun refuses what only an admin may put in a run.
func (p *Project) mayRun(config spec.Config) error {
	if config.Run != nil && config.Run.IgnoreDrain {
		return p.Need(api.RoleAdmin, "set ignore_drain")
	}
	return nil
}

// Submit starts a run. The run's row is its entry in the audit trail.
func (p *Project) Submit(ctx context.Context, config spec.Config, key string) (api.Run, error) {
	if err := cmp.Or(p.Need(api.RoleUser, "submit runs"), checkRun(config), p.mayRun(config), idempotencyKey.check(key), config.CheckResolved()); err != nil {
		return api.Run{}, err
	}
	row, err := p.control.Submit(ctx, p.name, p.actor(), config.Run, key)
	if err != nil {
		return api.Run{}, err
	}
	return readmodel.Run(ctx, p.store, row)
}

// MayChange reports whether the caller may stop, retry, reprioritise or delete the runs of that owner.
func (p *Project) MayChange(owner string) bool {
	return p.role.Covers(api.RoleAdmin) || p.role.Covers(api.RoleUser) && owner == p.caller.Name()
}

func (p *Project) runToChange(ctx context.Context, run string) (store.Run, error) {
	if err := p.Need(api.RoleUser, "change runs"); err != nil {
		return store.Run{}, err
	}
	row, err := p.FindRun(ctx, run)
	if err == nil && !p.MayChange(row.User) {
		err = refusal.New(refusal.Forbidden, "run %s belongs to %s: only they or an admin of the project may change it", row.Name, row.User)
	}
	return row, err
}

// RunToEnter returns a run in which the caller may execute code, by a new configuration or by a shell.
// A server admin's run may be on the local fleet, whose jobs can read the data folder, so it is closed to project admins.
func (p *Project) RunToEnter(ctx context.Context, run string) (store.Run, error) {
	row, err := p.runToChange(ctx, run)
	if err == nil && row.ByAdmin {
		err = p.caller.NeedAdmin("update or enter a run that a server admin submitted")
	}
	return row, err
}

// Update applies a new configuration to an active run.
func (p *Project) Update(ctx context.Context, run string, config spec.Config) (api.Run, error) {
	row, err := p.RunToEnter(ctx, run)
	if err := cmp.Or(err, checkRun(config), p.mayRun(config), config.CheckResolved()); err != nil {
		return api.Run{}, err
	}
	next := *config.Run
	if next.Name = cmp.Or(next.Name, row.Name); next.Name != row.Name {
		return api.Run{}, refusal.New(refusal.Invalid, "the configuration is named %s and the run %s: an update cannot rename a run", next.Name, row.Name)
	}
	if err := p.recorded(ctx, p.control.Update(ctx, row, p.actor(), &next), "run.update", row.Name, row.ID); err != nil {
		return api.Run{}, err
	}
	return p.Run(ctx, row.ID)
}

// SetPriority moves an active run in the queue.
func (p *Project) SetPriority(ctx context.Context, run string, priority int) (api.Run, error) {
	row, err := p.runToChange(ctx, run)
	if err := cmp.Or(err, checkRange("priority", priority, 0, 100)); err != nil {
		return api.Run{}, err
	}
	detail := fmt.Sprintf("%s, from %d to %d", row.ID, row.Priority, priority)
	if err := p.recorded(ctx, p.control.SetPriority(ctx, row, p.actor(), priority), "run.priority", row.Name, detail); err != nil {
		return api.Run{}, err
	}
	return p.Run(ctx, row.ID)
}

// Stop asks a run to end. With abort, its jobs get no time to finish.
func (p *Project) Stop(ctx context.Context, run string, abort bool) error {
	row, err := p.runToChange(ctx, run)
	if err != nil {
		return err
	}
	action := api.Action("run.stop")
	if abort {
		action = "run.abort"
	}
	return p.recorded(ctx, p.control.Stop(ctx, row, p.actor(), abort), action, row.Name, row.ID)
}

// Retry cuts a run's backoff short.
func (p *Project) Retry(ctx context.Context, run string) error {
	row, err := p.runToChange(ctx, run)
	if err != nil {
		return err
	}
	return p.recorded(ctx, p.control.RetryNow(ctx, row), "run.retry", row.Name, row.ID)
}

// DeleteRun takes a finished run out of every list.
func (p *Project) DeleteRun(ctx context.Context, run string) error {
	row, err := p.runToChange(ctx, run)
	if err != nil {
		return err
	}
	return p.recorded(ctx, p.control.DeleteRun(ctx, row), "run.delete", row.Name, row.ID)
}

// Plan says what applying a configuration would do. It needs the role that applying would.
func (p *Project) Plan(ctx context.Context, config spec.Config, offers int) (api.Plan, error) {
	allowed := p.Need(api.RoleUser, "plan runs")
	if config.Fleet != nil {
		allowed = p.Need(api.RoleAdmin, "plan fleets")
	}
	if err := cmp.Or(allowed, checkRange("max_offers", offers, 0, math.MaxInt32)); err != nil {
		return api.Plan{}, err
	}
	plan, err := p.control.Plan(ctx, p.name, p.actor(), config, offers)
	if err != nil || config.Run == nil {
		return tidyPlan(plan, err)
	}
	refused := cmp.Or(p.mayRun(config), config.CheckResolved())
	if plan.Owner != "" && !p.MayChange(plan.Owner) {
		// Whether their run is the same would also tell whether its env values are.
		plan.Action, plan.Changes = api.ActionConflict, nil
		refused = refusal.New(refusal.Conflict, "%s is %s's run, and is still active: choose another name", config.Name(), plan.Owner)
	}
	if refused != nil {
		plan.Refusal, plan.Instances, plan.Why = refused.Error(), nil, nil
	}
	return tidyPlan(plan, nil)
}

// CheckUploads is the one check of a submission that Plan leaves out, for a caller that will upload nothing.
func (p *Project) CheckUploads(ctx context.Context, config *spec.Run) error {
	return submission.CheckUploads(ctx, p.store, p.name, config)
}

// Offers lists the machines that could be rented for a run.
func (p *Project) Offers(ctx context.Context, config spec.Config, offers int) (api.Plan, error) {
	if err := cmp.Or(checkRun(config), checkRange("max_offers", offers, 0, math.MaxInt32)); err != nil {
		return api.Plan{}, err
	}
	return tidyPlan(p.control.Offers(ctx, p.name, config.Run, offers))
}

func tidyPlan(plan api.Plan, err error) (api.Plan, error) {
	plan.Offers = append([]api.Offer{}, plan.Offers...)
	if plan.Why != nil {
		plan.Why = new(withLists(*plan.Why))
	}
	return plan, err
}
