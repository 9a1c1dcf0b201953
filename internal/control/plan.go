package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// Plan says what applying a configuration would do now. It changes nothing.
func (s *Service) Plan(ctx context.Context, project string, actor Actor, config spec.Config, maxOffers int) (api.Plan, error) {
	plans, err := s.PlanAll(ctx, project, actor, []spec.Config{config}, maxOffers)
	if err != nil {
		return api.Plan{}, err
	}
	return plans[0], nil
}

// PlanAll is Plan for a pipeline, whose runs may depend on those before them. Each is placed as if it were the only one.
func (s *Service) PlanAll(ctx context.Context, project string, actor Actor, configs []spec.Config, maxOffers int) ([]api.Plan, error) {
	plans := make([]api.Plan, len(configs))
	for i, config := range configs {
		var err error
		switch {
		case config.Fleet != nil:
			plans[i], err = s.planFleet(ctx, project, config.Fleet, maxOffers)
		case config.Volume != nil:
			plans[i], err = s.planVolume(ctx, project, config.Volume)
		case config.Policy != nil:
			plans[i], err = s.planPolicy(ctx, project, config.Policy)
		case config.Pool != nil:
			plans[i], err = s.planPool(ctx, config.Pool)
		default:
			plans[i], err = s.planRun(ctx, project, actor, config.Run, configs[:i], maxOffers)
		}
		if err != nil {
			return nil, err
		}
		if action := plans[i].Action; len(configs) > 1 && action != api.ActionCreate {
			plans[i].Action, plans[i].Changes = api.ActionConflict, []string{"a pipeline makes new runs, and one of this name is active"}
		}
	}
	return plans, nil
}

func (s *Service) planRun(ctx context.Context, project string, actor Actor, config *spec.Run, earlier []spec.Config, maxOffers int) (api.Plan, error) {
	applied, err := s.previewApplying(ctx, project, actor, config, len(earlier))
	if err != nil {
		return api.Plan{}, err
	}
	run := applied.revision.Config
	if err := submission.CheckFleetNames(ctx, s.Store, project, run); err != nil {
		return api.Plan{}, err
	}
	state, err := s.snapshot(ctx, project, time.Now().Add(-snapshotLife))
	if err != nil {
		return api.Plan{}, err
	}
	shape, err := submission.ShapeOf(ctx, s.Store, project, run, actor.Admin)
	if err != nil {
		return api.Plan{}, err
	}
	terms, now := wire.TermsOf(run, 1, 1), time.Now()
	fleets := placement.FleetsOf(project, state.Fleets())
	plan := s.offerPlan(ctx, project, shape, fleets, maxOffers)
	plan.Action, plan.Owner, plan.Changes, plan.Defaults = applied.action, applied.owner, applied.changes, applied.revision.Defaults
	dependencies, err := s.previewDependencies(ctx, project, run, earlier)
	switch err := cmp.Or(err, applied.beyondLimits, s.wouldAdmit(ctx, project, actor.User, run, plan.Action)); {
	case refusal.KindOf(err) != 0:
		plan.Refusal, plan.Warnings = err.Error(), append(plan.Warnings, err.Error())
		return plan, nil
	case err != nil || plan.Action == api.ActionUpdate || plan.Action == api.ActionUnchanged:
		return plan, err
	}
	request := placement.Request{
		Key: placement.Key{Run: "planned"}, Priority: run.Priority, Submitted: now, Queued: now, Project: project, User: actor.User,
		Wait: terms.Waits(), Shape: shape,
	}
	if state.Sharing().Pool != "" {
		request.Shape = shape.InPool(project)
	}
	why, planned, err := s.explain(ctx, project, state, request)
	if err != nil {
		return plan, err
	}
	switch {
	case dependencies != wire.DependencyState{}:
		plan.Why = &api.Why{Code: api.WhyDependency, Message: cmp.Or(dependencies.Broken, dependencies.Waiting) + "."}
		plan.Warnings = append(plan.Warnings, dependencyWarnings(dependencies, why)...)
	case len(planned.Nodes) == 0:
		plan.Why, plan.Warnings = &why, append(plan.Warnings, waitLimitWarning(terms, planned.EstimatedStart, now)...)
	default:
		for _, node := range planned.Nodes {
			host, _ := state.Host(node.Host)
			plan.Instances = append(plan.Instances, host.Name)
		}
	}
	ofNodes, err := s.nodeWarnings(ctx, project, run, shape, fleets, planned.Nodes)
	plan.Warnings = slices.Concat(plan.Warnings, ofNodes, keepsNothingWarning(run))
	return plan, err
}

// previewDependencies says how a run's dependencies would stand, were it submitted now after the earlier runs of its file.
func (s *Service) previewDependencies(ctx context.Context, project string, run *spec.Run, earlier []spec.Config) (wire.DependencyState, error) {
	if err := submission.CheckPointsStarted(ctx, s.Store, project, run); err != nil {
		return wire.DependencyState{}, err
	}
	var all []store.Dependency
	for _, d := range run.Dependencies() {
		target := store.Run{Status: api.RunSubmitted}
		if !slices.ContainsFunc(earlier, func(c spec.Config) bool { return c.Name() == d.Run }) {
			var err error
			if target, err = s.Store.FindRun(ctx, project, d.Run); refusal.KindOf(err) == refusal.NotFound {
				return wire.DependencyState{}, store.UnknownDependency(project, d.Run)
			} else if err != nil {
				return wire.DependencyState{}, err
			}
		}
		all = append(all, store.Dependency{
			Name: d.Run, When: d.When, IsInput: slices.Contains(run.Inputs, d.Run), Status: target.Status, Reason: target.Reason, OutputsError: target.OutputsError,
		})
	}
	return submission.JudgeDependencies(all), nil
}

// wouldAdmit makes the checks of a submission, except that of uploads, which a client sends only after the plan.
func (s *Service) wouldAdmit(ctx context.Context, project, user string, run *spec.Run, action api.PlanAction) error {
	if err := submission.CheckNeeds(ctx, s.Plant, project, user, run); err != nil || action != api.ActionCreate {
		return err
	}
	_, err := roomInQueue(ctx, s.Store, project)
	return err
}

// applying is what would come of a run's configuration.
type applying struct {
	action  api.PlanAction
	owner   string
	changes []string
	// revision is the configuration with its defaults.
	revision store.Revision
	// beyondLimits is the refusal of one that passes a limit, or the error in finding that out.
	beyondLimits error
}

// previewApplying says how a configuration relates to the active run of its name, if there is one. In a conflict it is
// judged as the new run that it would be once that one is stopped.
func (s *Service) previewApplying(ctx context.Context, project string, actor Actor, config *spec.Run, earlier int) (applying, error) {
	limits, err := submission.LimitsOf(ctx, s.Store, project, actor.User)
	if err != nil {
		return applying{}, err
	}
	a := applying{action: api.ActionCreate}
	if active, err := s.Store.FindRun(ctx, project, config.Name); err == nil && !active.Status.Final() {
		if a, err = s.previewUpdate(ctx, active, config, limits); err != nil || a.action != api.ActionConflict {
			return a, err
		}
	} else if err != nil && refusal.KindOf(err) != refusal.NotFound {
		return a, err
	}
	if a.revision, err = limits.Fill(config); err != nil {
		return a, err
	}
	a.beyondLimits = cmp.Or(limits.CheckPriority(config.Priority), limits.CheckDuration(a.revision.Config))
	if a.beyondLimits == nil && a.action == api.ActionCreate && limits.MaxWaiting > 0 {
		a.beyondLimits = s.Store.CheckWaiting(ctx, project, actor.User, earlier+1, limits.MaxWaiting)
	}
	return a, nil
}

// previewUpdate takes the limits of whoever asks.
func (s *Service) previewUpdate(ctx context.Context, active store.Run, config *spec.Run, limits submission.Limits) (applying, error) {
	c, err := s.compare(ctx, active, config)
	a := applying{action: api.ActionUpdate, owner: active.User, changes: changeLines(c.keys), revision: c.next}
	switch {
	case c.conflict(active) != "":
		a.action = api.ActionConflict
	case len(c.keys) == 0:
		a.action, a.changes = api.ActionUnchanged, nil
	case len(c.restarting) > 0:
		a.changes = append(a.changes, "replicas are replaced one at a time, which needs room for one more")
	}
	if config.Priority != active.Priority {
		a.beyondLimits = s.mayPrioritise(ctx, active, limits, config.Priority)
	}
	return a, err
}

func changeLines(keys []string) []string {
	lines := make([]string, len(keys))
	for i, key := range keys {
		lines[i] = key + " changes"
	}
	return lines
}
