package client

import (
	"context"
	"net/http"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// Scale gives a service a number or a range of replicas, written as in a configuration.
func (c *Client) Scale(ctx context.Context, run, replicas string) (api.Run, error) {
	return call[api.Run](ctx, c, http.MethodPost, c.projectRoute("runs", run, "scale"), api.ScaleRequest{Replicas: replicas})
}

// Restart replaces a service's replicas one at a time.
func (c *Client) Restart(ctx context.Context, run string) (api.Run, error) {
	return call[api.Run](ctx, c, http.MethodPost, c.projectRoute("runs", run, "restart"), none{})
}

// Traffic returns the requests that a service has had since a time.
func (c *Client) Traffic(ctx context.Context, run string, since time.Time) (api.Traffic, error) {
	return get[api.Traffic](ctx, c, c.projectRoute("runs", run, "traffic").withTime("since", since))
}
