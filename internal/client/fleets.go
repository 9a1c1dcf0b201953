package client

import (
	"context"
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// ApplyFleet creates or updates a fleet. Its instances become ready later.
func (c *Client) ApplyFleet(ctx context.Context, config spec.Config) (api.Fleet, error) {
	return call[api.Fleet](ctx, c, http.MethodPost, c.projectRoute("fleets"), config)
}

// Fleets lists the project's fleets.
func (c *Client) Fleets(ctx context.Context) (api.List[api.Fleet], error) {
	return get[api.List[api.Fleet]](ctx, c, c.projectRoute("fleets"))
}

// Fleet returns one fleet.
func (c *Client) Fleet(ctx context.Context, name string) (api.Fleet, error) {
	return get[api.Fleet](ctx, c, c.projectRoute("fleets", name))
}

// WatchFleet follows a fleet.
func (c *Client) WatchFleet(name string) *Watcher[api.Fleet] {
	return &Watcher[api.Fleet]{client: c, route: c.projectRoute("fleets", name)}
}

// DeleteFleet removes the instances with those numbers, or the whole fleet if there are none.
func (c *Client) DeleteFleet(ctx context.Context, name string, instances []int) error {
	r := c.projectRoute("fleets", name)
	for _, number := range instances {
		r = r.withInt("instance", number)
	}
	return do(ctx, c, http.MethodDelete, r, none{})
}

// InstanceAction is something that is done to a fleet's instances.
type InstanceAction string

// The actions on instances.
const (
	Drain   InstanceAction = "drain"
	Undrain InstanceAction = "undrain"
	Trust   InstanceAction = "trust"
	Accept  InstanceAction = "accept"
)

// ChangeInstances does something to one instance or all.
func (c *Client) ChangeInstances(ctx context.Context, fleet string, action InstanceAction, which api.InstanceRequest) error {
	return do(ctx, c, http.MethodPost, c.projectRoute("fleets", fleet, string(action)), which)
}

// Strays lists the machines that carry this installation's ID but that no instance records.
func (c *Client) Strays(ctx context.Context) (api.List[api.Stray], error) {
	return get[api.List[api.Stray]](ctx, c, c.projectRoute("strays"))
}
