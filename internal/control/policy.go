package control

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/budget"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/spec"
)

// Policy returns the one that a project has in force.
func (s *Service) Policy(ctx context.Context, project string) (api.Policy, error) {
	rules, err := s.Store.ProjectRules(ctx, project)
	if err != nil {
		return api.Policy{}, err
	}
	policy := api.Policy{Config: rules.Policy.V}
	policy.Config.Type = spec.TypePolicy
	policy.Warnings, err = s.policyWarnings(ctx, project, policy.Config)
	return policy, err
}

// ApplyPolicy replaces a project's policy, for its active runs too. It refuses one with a spec.Problems.
func (s *Service) ApplyPolicy(ctx context.Context, project string, config *spec.Policy) (api.Policy, error) {
	if err := submission.CheckPolicy(ctx, s.Store, project, *config); err != nil {
		return api.Policy{}, err
	}
	if err := s.Store.SetPolicy(ctx, project, *config); err != nil {
		return api.Policy{}, err
	}
	ctx = context.WithoutCancel(ctx)
	warnUnsettled(budget.Review(ctx, s.Store, project))
	s.putInForce(ctx, project)
	return s.Policy(ctx, project)
}

// putInForce follows a change of some projects' rules. It waits a while for their active runs to be brought within the
// limits, and leaves the rest to the background. What an error or a crash leaves undone, the reconciler does.
func (s *Service) putInForce(ctx context.Context, projects ...string) {
	limited := make(chan struct{})
	go func() {
		defer close(limited)
		var err error
		for _, project := range projects {
			err = errors.Join(err, reconcile.EnforceLimits(ctx, s.Plant, project))
		}
		warnUnsettled(err)
	}()
	settling, cancel := context.WithTimeout(ctx, startDeadline)
	defer cancel()
	_, err := reconcile.SettleBrokers(settling, s.Plant)
	warnUnsettled(err)
	select {
	case <-limited:
	case <-time.After(announceWait):
	}
	s.snapshots.byProject.Clear() // those of a pool's other projects are old too
}

func warnUnsettled(err error) {
	if err != nil {
		slog.Warn("a policy or pool is stored, but is not yet in force everywhere", "error", err)
	}
}

func (s *Service) planPolicy(ctx context.Context, project string, config *spec.Policy) (api.Plan, error) {
	if err := submission.CheckPolicy(ctx, s.Store, project, *config); err != nil {
		return api.Plan{}, err
	}
	rules, err := s.Store.ProjectRules(ctx, project)
	if err != nil {
		return api.Plan{}, err
	}
	plan := api.Plan{Action: api.ActionCreate, Offers: []api.Offer{}}
	if before := rules.Policy.V; before.Type != "" {
		if plan, err = planChange(before, *config); err != nil {
			return plan, err
		}
	}
	plan.Warnings, err = s.policyWarnings(ctx, project, *config)
	return plan, err
}

// planChange is the plan for replacing a policy or a pool.
func planChange[T spec.Policy | spec.Pool](before, after T) (api.Plan, error) {
	keys, err := submission.DifferingKeys(before, after)
	if len(keys) == 0 {
		return api.Plan{Action: api.ActionUnchanged, Offers: []api.Offer{}}, err
	}
	return api.Plan{Action: api.ActionUpdate, Changes: changeLines(keys), Offers: []api.Offer{}}, err
}

// policyWarnings names the weights that count for nobody. They are not refused, since members come and go.
func (s *Service) policyWarnings(ctx context.Context, project string, policy spec.Policy) (warnings []string, err error) {
	if policy.FairShare == nil {
		return nil, nil
	}
	for _, user := range slices.Sorted(maps.Keys(policy.FairShare.Weights)) {
		rules, err := s.Store.RulesOfUser(ctx, project, user)
		if err != nil {
			return nil, err
		}
		if rules.Role == "" && !rules.ServerAdmin {
			warnings = append(warnings, "fair_share.weights: "+user+" is not a member of project "+project+", so their weight has no effect")
		}
	}
	return warnings, nil
}

// Budgets says how a project's budgets stand, in its policy's order. One that is per user has a line for each.
func (s *Service) Budgets(ctx context.Context, project string) ([]api.Budget, error) {
	return budget.Report(ctx, s.Store, project)
}
