package client

import (
	"context"
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// ApplyVolume creates or registers a volume, which becomes active later.
func (c *Client) ApplyVolume(ctx context.Context, config spec.Config) (api.Volume, error) {
	return call[api.Volume](ctx, c, http.MethodPost, c.projectRoute("volumes"), config)
}

// Volumes lists the project's volumes.
func (c *Client) Volumes(ctx context.Context) (api.List[api.Volume], error) {
	return get[api.List[api.Volume]](ctx, c, c.projectRoute("volumes"))
}

// Volume returns one volume.
func (c *Client) Volume(ctx context.Context, name string) (api.Volume, error) {
	return get[api.Volume](ctx, c, c.projectRoute("volumes", name))
}

// WatchVolume follows a volume.
func (c *Client) WatchVolume(name string) *Watcher[api.Volume] {
	return &Watcher[api.Volume]{client: c, route: c.projectRoute("volumes", name)}
}

// DeleteVolume begins to delete that volume, and not another that has its name by now.
func (c *Client) DeleteVolume(ctx context.Context, volume api.Volume) error {
	return do(ctx, c, http.MethodDelete, c.projectRoute("volumes", volume.Name).with("id", volume.ID), none{})
}
