package app

import (
	"cmp"
	"context"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/readmodel"
)

// Policy returns the project's policy.
func (p *Project) Policy(ctx context.Context) (api.Policy, error) {
	return p.control.Policy(ctx, p.name)
}

// ApplyPolicy replaces the project's policy.
func (p *Project) ApplyPolicy(ctx context.Context, config spec.Config) (api.Policy, error) {
	if err := cmp.Or(p.Need(api.RoleAdmin, "apply a policy"), checkType(config, spec.TypePolicy)); err != nil {
		return api.Policy{}, err
	}
	text, err := config.MarshalJSON()
	if err != nil {
		return api.Policy{}, err
	}
	policy, err := p.control.ApplyPolicy(ctx, p.name, config.Policy)
	return policy, p.recorded(ctx, err, "policy.apply", p.name, string(text))
}

// Budgets says how the policy's budgets stand.
func (p *Project) Budgets(ctx context.Context) ([]api.Budget, error) {
	return p.control.Budgets(ctx, p.name)
}

// Share says how the project's users stand under fair share, and in a pool how the projects do.
func (p *Project) Share(ctx context.Context) (api.Share, error) { return p.control.Share(ctx, p.name) }

// Lends reports whether a quota that binds the project's runs lets them borrow: a fleet's, or a pool's.
func (p *Project) Lends(ctx context.Context) (bool, error) {
	return readmodel.Lends(ctx, p.store, p.name)
}

// needPools keeps pools to server admins, since what is said of one names the runs and fleets of several projects.
func (c *Caller) needPools() error { return c.NeedAdmin("read, plan or change pools") }

// Pools lists the server's pools.
func (c *Caller) Pools(ctx context.Context) ([]api.Pool, error) {
	if err := c.needPools(); err != nil {
		return nil, err
	}
	return c.app.Control.Pools(ctx)
}

// ApplyPool creates or replaces a pool.
func (c *Caller) ApplyPool(ctx context.Context, config spec.Config) (api.Pool, error) {
	if err := cmp.Or(c.needPools(), checkType(config, spec.TypePool)); err != nil {
		return api.Pool{}, err
	}
	pool, err := c.app.Control.ApplyPool(ctx, config.Pool)
	if err == nil {
		projects := convert(config.Pool.Projects, func(p spec.PoolProject) string { return p.Name })
		c.Record(ctx, "pool.apply", config.Pool.Name, strings.Join(config.Pool.Fleets, ", ")+" for "+strings.Join(projects, ", "))
	}
	return pool, err
}

// DeletePool has all of a pool's projects leave it.
func (c *Caller) DeletePool(ctx context.Context, name string) (api.Pool, error) {
	if err := cmp.Or(c.needPools(), checkText(name)); err != nil {
		return api.Pool{}, err
	}
	pool, err := c.app.Control.DeletePool(ctx, name)
	if err == nil {
		c.Record(ctx, "pool.delete", name, "")
	}
	return pool, err
}
