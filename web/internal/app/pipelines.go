package app

import (
	"cmp"
	"context"
	"math"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/readmodel"
)

// MaxGraph is the most runs that Graph returns.
const MaxGraph = 2 * spec.MaxPipeline

// SubmitAll starts all the runs of a pipeline, or none. They are in the order of spec.ParseAll.
func (p *Project) SubmitAll(ctx context.Context, configs []spec.Config, key string) ([]api.Run, error) {
	for _, config := range configs {
		if err := p.checkSubmission(config, key); err != nil {
			return nil, err
		}
		if err := p.needInputs(ctx, config, configs); err != nil {
			return nil, err
		}
	}
	rows, err := p.control.SubmitAll(ctx, p.name, p.actor(), convert(configs, func(c spec.Config) *spec.Run { return c.Run }), key)
	if err != nil {
		return nil, err
	}
	return readmodel.Describe(ctx, p.store, rows)
}

// PlanAll is Plan for each run of a pipeline.
func (p *Project) PlanAll(ctx context.Context, configs []spec.Config, offers int) ([]api.Plan, error) {
	err := cmp.Or(p.Need(api.RoleUser, "plan runs"), checkRange("max_offers", offers, 0, math.MaxInt32), cmp.Or(convert(configs, checkRun)...))
	if err != nil {
		return nil, err
	}
	plans, err := p.control.PlanAll(ctx, p.name, p.actor(), configs, offers)
	for i := 0; err == nil && i < len(plans); i++ {
		plans[i], err = p.planForCaller(ctx, plans[i], configs[i], configs)
	}
	return plans, err
}

// Graph returns a run with those that dependencies connect it to, each after the ones that it depends on.
func (p *Project) Graph(ctx context.Context, run string) ([]api.Run, error) {
	row, err := p.FindRun(ctx, run)
	if err != nil {
		return nil, err
	}
	rows, err := p.store.Connected(ctx, row, MaxGraph)
	if err != nil {
		return nil, err
	}
	return readmodel.Describe(ctx, p.store, rows)
}
