package app

import (
	"cmp"
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/readmodel"
)

// Template is an earlier run from which a new one starts.
type Template struct {
	ID, Name, Owner string
	// Own says that the caller submitted the run, and so may use its private values again. Not even an admin may use another's.
	Own    bool
	config *spec.Run
}

// Template opens a run for resubmission.
func (p *Project) Template(ctx context.Context, run string) (*Template, error) {
	if err := p.Need(api.RoleUser, "submit runs"); err != nil {
		return nil, err
	}
	row, err := p.FindRun(ctx, run)
	if err != nil {
		return nil, err
	}
	revision, err := p.store.Revision(ctx, row.ID, row.Revision)
	if err != nil {
		return nil, err
	}
	revision.Config.Priority = row.Priority
	own, err := p.submitted(ctx, row)
	return &Template{ID: row.ID, Name: row.Name, Owner: row.User, Own: own, config: revision.Config}, err
}

// Rerun submits a run's stored configuration again, private values included, so only its owner may. With failedOnly,
// a sweep leaves out the points that ended done.
func (p *Project) Rerun(ctx context.Context, run string, failedOnly bool, key string) (api.Run, error) {
	if err := cmp.Or(p.Need(api.RoleUser, "submit runs"), idempotencyKey.check(key)); err != nil {
		return api.Run{}, err
	}
	// In a repeat, the name already means the new run.
	earlier, repeated, err := p.store.RunByIdempotencyKey(ctx, p.name, p.caller.Name(), key)
	if err != nil {
		return api.Run{}, err
	}
	if repeated {
		return readmodel.Run(ctx, p.store, earlier)
	}
	row, err := p.FindRun(ctx, run)
	if err != nil {
		return api.Run{}, err
	}
	if own, err := p.submitted(ctx, row); err != nil || !own {
		return api.Run{}, cmp.Or(err, refusal.New(refusal.Forbidden, "only %s, who submitted %s, may rerun it: submit its configuration with values of your own", row.User, row.Name))
	}
	config, err := p.control.Rerun(ctx, row, failedOnly)
	if err != nil {
		return api.Run{}, err
	}
	again, err := p.Submit(ctx, spec.Config{Run: config}, key)
	return again, p.recorded(ctx, err, "run.rerun", row.Name, row.ID+", as "+again.ID)
}

// submitted tells the caller from a deleted user who had the same name.
func (p *Project) submitted(ctx context.Context, run store.Run) (bool, error) {
	if run.User != p.caller.Name() {
		return false, nil
	}
	user, err := p.store.User(ctx, run.User)
	return err == nil && user.CreatedAt <= run.SubmittedAt, err
}

// Config returns the run's configuration with its present priority, and without its private values.
func (t *Template) Config() spec.Config { return spec.Config{Run: new(t.config.Redacted())} }

// Withheld names the values that Config lacks.
func (t *Template) Withheld() []string {
	return convert(submission.WithheldFrom(t.Config().Run, t.config), func(w submission.Withheld) string { return w.Name })
}

// Complete puts back the private values that a configuration leaves empty. For anybody but the run's owner
// it changes nothing, and returns a spec.Problems that names each of them.
func (t *Template) Complete(config spec.Config) error {
	if err := checkRun(config); err != nil {
		return err
	}
	var problems spec.Problems
	for _, value := range submission.WithheldFrom(config.Run, t.config) {
		if t.Own {
			value.Restore()
			continue
		}
		problems = append(problems, spec.Problem{
			Path: value.Path, Message: "only " + t.Owner + ", who submitted " + t.Name + ", may reuse " + value.Name, Fix: "fill in your own",
		})
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}
