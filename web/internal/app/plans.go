package app

import (
	"cmp"
	"context"
	"math"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/spec"
)

// Plan says what applying a configuration would do. It needs the role that applying would.
func (p *Project) Plan(ctx context.Context, config spec.Config, offers int) (api.Plan, error) {
	allowed := p.Need(api.RoleUser, "plan runs")
	switch {
	case config.Fleet != nil:
		allowed = p.Need(api.RoleAdmin, "plan fleets")
	case config.Policy != nil:
		allowed = p.Need(api.RoleAdmin, "plan a policy")
	case config.Pool != nil:
		allowed = p.caller.needPools()
	case config.Volume != nil:
		allowed = p.Need(api.RoleAdmin, "plan volumes")
	}
	if err := cmp.Or(allowed, checkRange("max_offers", offers, 0, math.MaxInt32)); err != nil {
		return api.Plan{}, err
	}
	plan, err := p.control.Plan(ctx, p.name, p.actor(), config, offers)
	if err != nil || config.Run == nil {
		return tidyPlan(plan), err
	}
	return p.planForCaller(ctx, plan, config, nil)
}

// planForCaller adds the refusals of a run that depend on who asks.
func (p *Project) planForCaller(ctx context.Context, plan api.Plan, config spec.Config, pipeline []spec.Config) (api.Plan, error) {
	refused := p.needInputs(ctx, config, pipeline)
	if refused != nil && refusal.KindOf(refused) == 0 {
		return plan, refused
	}
	refused = cmp.Or(p.mayRun(config), config.CheckResolved(), refused)
	if plan.Owner != "" && !p.MayChange(plan.Owner) {
		// Whether their run is the same would also tell whether its env values are.
		plan.Action, plan.Changes = api.ActionConflict, nil
		refused = refusal.New(refusal.Conflict, "%s is %s's run, and is still active: choose another name", config.Name(), plan.Owner)
	}
	if refused != nil {
		plan.Refusal, plan.Instances, plan.Why = refused.Error(), nil, nil
	}
	return tidyPlan(plan), nil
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
	plan, err := p.control.Offers(ctx, p.name, config.Run, offers)
	return tidyPlan(plan), err
}

func tidyPlan(plan api.Plan) api.Plan {
	plan.Offers = append([]api.Offer{}, plan.Offers...)
	if plan.Why != nil {
		plan.Why = new(withLists(*plan.Why))
	}
	return plan
}
