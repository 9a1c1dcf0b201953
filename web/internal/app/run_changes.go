package app

import (
	"cmp"
	"context"
	"fmt"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/readmodel"
)

func (p *Project) actor() control.Actor {
	return control.Actor{User: p.caller.Name(), Admin: p.caller.Admin()}
}

func checkRun(config spec.Config) error {
	if config.Run == nil {
		return refusal.New(refusal.Invalid, "this is the configuration of a %s, not of a run: apply it as a %[1]s", config.Type())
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

func (p *Project) checkSubmission(config spec.Config, key string) error {
	return cmp.Or(p.Need(api.RoleUser, "submit runs"), checkRun(config), p.mayRun(config), idempotencyKey.check(key), config.CheckResolved())
}

// Submit starts a run. The run's row is its entry in the audit trail.
func (p *Project) Submit(ctx context.Context, config spec.Config, key string) (api.Run, error) {
	if err := p.checkSubmission(config, key); err != nil {
		return api.Run{}, err
	}
	if err := p.needInputs(ctx, config, nil); err != nil {
		return api.Run{}, err
	}
	row, err := p.control.Submit(ctx, p.name, p.actor(), config.Run, key)
	if err != nil {
		return api.Run{}, err
	}
	return readmodel.Run(ctx, p.store, row)
}

// MayChange reports whether the caller may stop, retry, hold, reprioritise or delete the runs of that owner.
func (p *Project) MayChange(owner string) bool {
	return p.role.Covers(api.RoleAdmin) || p.role.Covers(api.RoleUser) && owner == p.caller.Name()
}

func (p *Project) runToChange(ctx context.Context, run string) (store.Run, error) {
	if err := p.Need(api.RoleUser, "change runs"); err != nil {
		return store.Run{}, err
	}
	row, err := p.FindRun(ctx, run)
	if err != nil {
		return row, err
	}
	return row, p.needToChange(row)
}

func (p *Project) needToChange(run store.Run) error {
	if !p.MayChange(run.User) {
		return refusal.New(refusal.Forbidden, "run %s belongs to %s: only they or an admin of the project may change it", run.Name, run.User)
	}
	return nil
}

// RunToEnter returns a run in which the caller may execute code, by a new configuration or by a shell.
// A server admin's run may be on the local fleet, whose jobs can read the data folder, so it is closed to project admins.
func (p *Project) RunToEnter(ctx context.Context, run string) (store.Run, error) {
	row, err := p.runToChange(ctx, run)
	if err == nil && row.ByAdmin {
		err = p.caller.NeedAdmin("update or enter a run that a server admin submitted")
	}
	if err == nil {
		err = p.needIfPrivate(ctx, row, "update or enter it")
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
	own, err := p.submitted(ctx, row)
	if err == nil {
		err = p.store.BeforeUpdate(ctx, row, &next, own)
	}
	if err != nil {
		return api.Run{}, err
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

// SetHeld keeps a waiting run from starting, or releases it.
func (p *Project) SetHeld(ctx context.Context, run string, held bool) (api.Run, error) {
	row, err := p.runToChange(ctx, run)
	if err != nil {
		return api.Run{}, err
	}
	action := api.Action("run.release")
	if held {
		action = "run.hold"
	}
	if err := p.recorded(ctx, p.control.SetHeld(ctx, row, p.actor(), held), action, row.Name, row.ID); err != nil {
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
