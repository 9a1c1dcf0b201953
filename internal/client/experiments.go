package client

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// PlanPipeline is Plan for each run of a pipeline.
func (c *Client) PlanPipeline(ctx context.Context, configs []spec.Config, maxOffers int) (api.List[api.Plan], error) {
	return call[api.List[api.Plan]](ctx, c, http.MethodPost, c.projectRoute("pipelines", "plan").withInt("max_offers", maxOffers), configs)
}

// SubmitPipeline is Submit for all the runs of a pipeline, or for none.
func (c *Client) SubmitPipeline(ctx context.Context, configs []spec.Config, key string) (api.List[api.Run], error) {
	runs, err := postOnce[api.List[api.Run]](ctx, c, c.projectRoute("pipelines"), configs, key)
	return runs, withKeyAdvice(err, "pipeline", key)
}

// Rerun submits a new run with another's configuration.
func (c *Client) Rerun(ctx context.Context, id string, request api.RerunRequest) (api.Run, error) {
	return postOnce[api.Run](ctx, c, c.projectRoute("runs", id, "rerun"), request, rand.Text())
}

// Hold keeps a waiting run from starting.
func (c *Client) Hold(ctx context.Context, run string) (api.Run, error) {
	return call[api.Run](ctx, c, http.MethodPost, c.projectRoute("runs", run, "hold"), none{})
}

// Release undoes Hold.
func (c *Client) Release(ctx context.Context, run string) (api.Run, error) {
	return call[api.Run](ctx, c, http.MethodPost, c.projectRoute("runs", run, "release"), none{})
}

// bulkTimeout is long because the server answers only once it has changed each run, of a queue of any length.
const bulkTimeout = time.Hour

// Bulk changes all the runs that a selector matches.
func (c *Client) Bulk(ctx context.Context, request api.BulkRequest) (api.List[api.BulkOutcome], error) {
	ctx, cancel := context.WithTimeout(ctx, bulkTimeout)
	defer cancel()
	return call[api.List[api.BulkOutcome]](ctx, c, http.MethodPost, c.projectRoute("bulk"), request)
}

// ResultsQuery orders a sweep's points. Sort is a result's key, a parameter or index.
type ResultsQuery struct {
	Sweep, Sort string
	Descending  bool
}

func (c *Client) resultsRoute(q ResultsQuery) route {
	r := c.projectRoute("runs", q.Sweep, "results").with("sort", q.Sort)
	if q.Descending {
		r = r.with("order", "desc")
	}
	return r
}

// Results returns the first rows of a sweep's table, or all if limit is 0.
func (c *Client) Results(ctx context.Context, q ResultsQuery, limit int) (api.ResultsTable, error) {
	for rows := []api.ResultsRow{}; ; {
		table, err := get[api.ResultsTable](ctx, c, c.resultsRoute(q).withInt("offset", len(rows)).withInt("limit", pageSize(limit, len(rows))))
		rows = append(rows, table.Items...)
		if err != nil || len(table.Items) == 0 || len(rows) >= table.Total || len(rows) == limit {
			table.Items = rows
			return table, err
		}
	}
}

// CopyResultsCSV writes a sweep's whole table.
func (c *Client) CopyResultsCSV(ctx context.Context, w io.Writer, q ResultsQuery) error {
	return c.copyBody(ctx, w, c.resultsRoute(q).with("format", "csv"))
}

// Outputs lists the files that a run has kept at or under a path, or all if that is empty.
func (c *Client) Outputs(ctx context.Context, run, path string) (api.List[api.Output], error) {
	return get[api.List[api.Output]](ctx, c, c.projectRoute("runs", run, "outputs").with("path", path))
}

// OpenOutputs returns a tar of what Outputs lists.
func (c *Client) OpenOutputs(ctx context.Context, run, path string) (io.ReadCloser, error) {
	return c.open(ctx, c.projectRoute("runs", run, "outputs").with("format", "tar").with("path", path))
}
