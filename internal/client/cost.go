package client

import (
	"context"
	"io"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// CostFilter shapes a cost report. Whatever is zero is the server's default.
type CostFilter struct {
	By       api.CostGroup
	From, To time.Time
}

func (c *Client) costRoute(f CostFilter) route {
	return c.projectRoute("cost").with("by", string(f.By)).withTime("from", f.From).withTime("to", f.To)
}

// Cost reports what the project spent.
func (c *Client) Cost(ctx context.Context, f CostFilter) (api.Cost, error) {
	return get[api.Cost](ctx, c, c.costRoute(f))
}

// CopyCostCSV writes the same report as a spreadsheet.
func (c *Client) CopyCostCSV(ctx context.Context, w io.Writer, f CostFilter) error {
	return c.copyBody(ctx, w, c.costRoute(f).with("format", "csv"))
}
