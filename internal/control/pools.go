package control

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/spec"
)

// awaitedNamed bounds the runs that a warning lists.
const awaitedNamed = 20

// ApplyPool creates or replaces a pool. It refuses one with a spec.Problems.
func (s *Service) ApplyPool(ctx context.Context, config *spec.Pool) (api.Pool, error) {
	if err := s.Store.SetPool(ctx, *config, submission.CheckPool); err != nil {
		return api.Pool{}, err
	}
	ctx = context.WithoutCancel(ctx)
	s.putInForce(ctx, projectsOf(config)...)
	return s.describePool(ctx, config.Name, config)
}

// DeletePool has all of a pool's projects leave it, and says which of them must wait to.
func (s *Service) DeletePool(ctx context.Context, name string) (api.Pool, error) {
	if err := s.Store.DeletePool(ctx, name); err != nil {
		return api.Pool{}, err
	}
	ctx = context.WithoutCancel(ctx)
	s.putInForce(ctx)
	return s.describePool(ctx, name, nil)
}

// Pools lists every pool that has a project, by name. It names runs of any project, so it is for server admins.
func (s *Service) Pools(ctx context.Context) ([]api.Pool, error) {
	projects, err := s.Store.AllProjectRules(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(projects, func(a, b store.ProjectRules) int { return strings.Compare(a.Pool, b.Pool) })
	pools := []api.Pool{}
	for _, project := range slices.CompactFunc(projects, func(a, b store.ProjectRules) bool { return a.Pool == b.Pool }) {
		if project.Pool == "" {
			continue
		}
		var config *spec.Pool
		if project.PoolConfig.V.Name != "" {
			config = &project.PoolConfig.V
		}
		pool, err := s.describePool(ctx, project.Pool, config)
		if err != nil {
			return nil, err
		}
		pools = append(pools, pool)
	}
	return pools, nil
}

func (s *Service) planPool(ctx context.Context, config *spec.Pool) (api.Plan, error) {
	parts, err := s.Store.PoolParts(ctx)
	if err != nil {
		return api.Plan{}, err
	}
	if err := submission.CheckPool(*config, parts); err != nil {
		return api.Plan{}, err
	}
	plan := api.Plan{Action: api.ActionCreate, Offers: []api.Offer{}}
	before, err := s.Store.Pool(ctx, config.Name)
	if err == nil {
		plan, err = planChange(before, *config)
	}
	if err != nil && refusal.KindOf(err) != refusal.NotFound {
		return plan, err
	}
	pool, err := s.describePool(ctx, config.Name, config)
	plan.Warnings = pool.Warnings
	return plan, err
}

func projectsOf(config *spec.Pool) (names []string) {
	if config != nil {
		for _, project := range config.Projects {
			names = append(names, project.Name)
		}
	}
	return names
}

// describePool says how a pool stands, or would stand, with a configuration. A deleted one has none.
func (s *Service) describePool(ctx context.Context, name string, config *spec.Pool) (api.Pool, error) {
	pool := api.Pool{Name: name, Config: config}
	if config != nil {
		warning := "The shared hosts do not keep projects wholly apart: an image that one project has pulled can be used by all"
		if config.SharedLogin {
			warning += ", and with shared_login jobs can read each other's secrets"
		}
		pool.Warnings = []string{warning}
	}
	projects, err := s.Store.AllProjectRules(ctx)
	leaving := slices.DeleteFunc(projects, func(p store.ProjectRules) bool { return p.Pool != name || slices.Contains(projectsOf(config), p.Name) })
	if err != nil || len(leaving) == 0 {
		return pool, err
	}
	crossings, err := s.Store.Crossings(ctx, name)
	for _, project := range leaving {
		var runs []string
		for _, c := range crossings {
			if c.Ties(project.Name) {
				runs = append(runs, c.Project+"/"+c.Run)
			}
		}
		if slices.Sort(runs); len(runs) > 0 {
			runs = slices.Compact(runs)
			pool.Leaving = append(pool.Leaving, api.LeavingProject{Name: project.Name, Runs: runs})
			pool.Warnings = append(pool.Warnings, leavingWarning(project.Name, runs))
		}
	}
	return pool, err
}

func leavingWarning(project string, runs []string) string {
	named := strings.Join(runs[:min(len(runs), awaitedNamed)], ", ")
	if len(runs) > awaitedNamed {
		named += fmt.Sprintf(" and %d more", len(runs)-awaitedNamed)
	}
	return "Project " + project + " leaves the pool once these runs have left the shared hosts: " + named
}
