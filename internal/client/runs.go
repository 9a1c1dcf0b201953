package client

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// Plan says what applying a configuration would do.
func (c *Client) Plan(ctx context.Context, config spec.Config, maxOffers int) (api.Plan, error) {
	return call[api.Plan](ctx, c, http.MethodPost, c.projectRoute("plan").withInt("max_offers", maxOffers), config)
}

// Offers lists the machines that could be rented for a run.
func (c *Client) Offers(ctx context.Context, config spec.Config, maxOffers int) (api.Plan, error) {
	return call[api.Plan](ctx, c, http.MethodPost, c.projectRoute("offers").withInt("max_offers", maxOffers), config)
}

// Submit starts a run. The idempotency key lets it ask again after a lost reply without starting a second.
func (c *Client) Submit(ctx context.Context, config spec.Config, key string) (api.Run, error) {
	run, err := postOnce[api.Run](ctx, c, c.projectRoute("runs"), config, key)
	return run, withKeyAdvice(err, "run", key)
}

func withKeyAdvice(err error, submitted, key string) error {
	if !Transient(err) {
		return err
	}
	return fmt.Errorf("%w\nThe %s may have been submitted. To be sure of exactly one, apply again with --idempotency-key %s", err, submitted, key)
}

// UpdateRun gives an active run a new configuration.
func (c *Client) UpdateRun(ctx context.Context, run string, config spec.Config) (api.Run, error) {
	return call[api.Run](ctx, c, http.MethodPut, c.projectRoute("runs", run), config)
}

// RunFilter picks runs. Name is any part of a name, and a Limit of 0 is all.
type RunFilter struct {
	api.Selector
	Name  string
	Limit int
}

// Runs lists runs, newest first.
func (c *Client) Runs(ctx context.Context, f RunFilter) (api.Page[api.Run], error) {
	r := c.projectRoute("runs").with("status", f.Status).with("user", f.User).with("name", f.Name).with("glob", f.Glob).with("sweep", f.Sweep)
	for _, tag := range f.Tags {
		r = r.with("tag", tag)
	}
	return getPages[api.Run](ctx, c, r, f.Limit)
}

// Run returns the run with that ID, or the newest with that name.
func (c *Client) Run(ctx context.Context, run string) (api.Run, error) {
	return get[api.Run](ctx, c, c.projectRoute("runs", run))
}

// WatchRun follows a run.
func (c *Client) WatchRun(id string) *Watcher[api.Run] {
	return &Watcher[api.Run]{client: c, route: c.projectRoute("runs", id)}
}

// SetPriority changes an active run's priority.
func (c *Client) SetPriority(ctx context.Context, run string, priority int) (api.Run, error) {
	return call[api.Run](ctx, c, http.MethodPatch, c.projectRoute("runs", run), api.RunPatch{Priority: &priority})
}

// Stop asks a run to end; abort kills its jobs at once.
func (c *Client) Stop(ctx context.Context, id string, abort bool) error {
	return retryTransient(ctx, func() error {
		return do(ctx, c, http.MethodPost, c.projectRoute("runs", id, "stop"), api.StopRequest{Abort: abort})
	})
}

// Retry cuts a run's backoff short.
func (c *Client) Retry(ctx context.Context, run string) error {
	return do(ctx, c, http.MethodPost, c.projectRoute("runs", run, "retry"), none{})
}

// DeleteRun takes a finished run out of every list.
func (c *Client) DeleteRun(ctx context.Context, run string) error {
	return do(ctx, c, http.MethodDelete, c.projectRoute("runs", run), none{})
}

// Why says what a run is waiting for.
func (c *Client) Why(ctx context.Context, run string) (api.Why, error) {
	return get[api.Why](ctx, c, c.projectRoute("runs", run, "why"))
}

// Jobs lists the jobs of a run's attempts, newest first.
func (c *Client) Jobs(ctx context.Context, run string) (api.List[api.Job], error) {
	return get[api.List[api.Job]](ctx, c, c.projectRoute("runs", run, "jobs"))
}

// JobsUpTo is Jobs without the attempts after one.
func (c *Client) JobsUpTo(ctx context.Context, run string, attempt int) (api.List[api.Job], error) {
	return get[api.List[api.Job]](ctx, c, c.projectRoute("runs", run, "jobs").withInt("up_to_attempt", attempt))
}

// Usage returns readings for each of a run's jobs, thinned to a number of points of which the last is the newest.
func (c *Client) Usage(ctx context.Context, run string, since time.Time, points int) (api.List[api.Usage], error) {
	return get[api.List[api.Usage]](ctx, c, c.projectRoute("runs", run, "usage").withTime("since", since).withInt("points", points))
}

// Queue returns the first waiting runs, or all if limit is 0.
func (c *Client) Queue(ctx context.Context, limit int) (api.Queue, error) {
	for rows := []api.QueueEntry{}; ; {
		page, err := get[api.Queue](ctx, c, c.projectRoute("queue").withInt("offset", len(rows)).withInt("limit", pageSize(limit, len(rows))))
		if err != nil {
			return api.Queue{}, err
		}
		rows = append(rows, page.Items...)
		if len(page.Items) == 0 || len(rows) >= page.Total || len(rows) == limit {
			page.Items = rows
			return page, nil
		}
	}
}
