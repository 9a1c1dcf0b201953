package client

import (
	"context"
	"fmt"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// EventFilter picks events. After is an event's ID, and a Limit of 0 is all.
type EventFilter struct {
	Run, Fleet string
	Since      time.Time
	After      int64
	Limit      int
}

func (c *Client) eventsRoute(f EventFilter) route {
	r := c.projectRoute("events").with("run", f.Run).with("fleet", f.Fleet).withTime("since", f.Since)
	if f.After > 0 {
		r = r.with("after", fmt.Sprint(f.After))
	}
	return r
}

// Events lists events, newest first.
func (c *Client) Events(ctx context.Context, f EventFilter) (api.Page[api.Event], error) {
	return getPages[api.Event](ctx, c, c.eventsRoute(f), f.Limit)
}

// WatchEvents follows the newest event that passes the filter.
func (c *Client) WatchEvents(f EventFilter) *Watcher[api.Page[api.Event]] {
	return &Watcher[api.Page[api.Event]]{client: c, route: c.eventsRoute(f).withInt("limit", 1)}
}
