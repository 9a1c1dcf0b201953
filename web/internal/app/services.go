package app

import (
	"cmp"
	"context"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/web/internal/readmodel"
)

// Scale gives a service another number or range of replicas, as applying its file with only that changed would.
func (p *Project) Scale(ctx context.Context, run, replicas string) (api.Run, error) {
	row, err := p.runToChange(ctx, run)
	if err := cmp.Or(err, checkText(replicas)); err != nil {
		return api.Run{}, err
	}
	latest, err := submission.ServiceRevision(ctx, p.store, row, "scaled")
	if err != nil {
		return api.Run{}, err
	}
	stated, err := submission.Stated(latest)
	if err != nil {
		return api.Run{}, err
	}
	next, err := stated.WithReplicas(replicas)
	if err != nil {
		return api.Run{}, err
	}
	next.Priority = row.Priority
	if err := p.recorded(ctx, p.control.Update(ctx, row, p.actor(), &next), "run.scale", row.Name, row.ID+", to "+next.Replicas.String()); err != nil {
		return api.Run{}, err
	}
	return p.Run(ctx, row.ID)
}

// Restart replaces a service's replicas one at a time.
func (p *Project) Restart(ctx context.Context, run string) (api.Run, error) {
	row, err := p.runToChange(ctx, run)
	if err != nil {
		return api.Run{}, err
	}
	if err := p.recorded(ctx, p.control.Restart(ctx, row), "run.restart", row.Name, row.ID); err != nil {
		return api.Run{}, err
	}
	return p.Run(ctx, row.ID)
}

// Traffic returns the requests that a service has had since a time, for a day at most.
func (p *Project) Traffic(ctx context.Context, run string, since time.Time) (api.Traffic, error) {
	row, err := p.FindRun(ctx, run)
	if err != nil {
		return api.Traffic{}, err
	}
	return readmodel.Traffic(ctx, p.store, row.ID, since)
}
