package client

import (
	"context"
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// Policy returns the one that the project has in force.
func (c *Client) Policy(ctx context.Context) (api.Policy, error) {
	return get[api.Policy](ctx, c, c.projectRoute("policy"))
}

// ApplyPolicy replaces the project's policy.
func (c *Client) ApplyPolicy(ctx context.Context, policy spec.Policy) (api.Policy, error) {
	return call[api.Policy](ctx, c, http.MethodPut, c.projectRoute("policy"), policy)
}

// Budgets says how the policy's budgets stand.
func (c *Client) Budgets(ctx context.Context) (api.List[api.Budget], error) {
	return get[api.List[api.Budget]](ctx, c, c.projectRoute("budgets"))
}

// Share says how the project's users stand, and in a pool how the projects do.
func (c *Client) Share(ctx context.Context) (api.Share, error) {
	return get[api.Share](ctx, c, c.projectRoute("share"))
}

// Pools lists the server's pools.
func (c *Client) Pools(ctx context.Context) (api.List[api.Pool], error) {
	return get[api.List[api.Pool]](ctx, c, serverRoute("pools"))
}

// ApplyPool creates or replaces a pool.
func (c *Client) ApplyPool(ctx context.Context, pool spec.Pool) (api.Pool, error) {
	return call[api.Pool](ctx, c, http.MethodPost, serverRoute("pools"), pool)
}

// DeletePool has all of a pool's projects leave it, and says which of them must wait to.
func (c *Client) DeletePool(ctx context.Context, name string) (api.Pool, error) {
	return call[api.Pool](ctx, c, http.MethodDelete, serverRoute("pools", name), none{})
}
