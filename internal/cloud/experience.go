package cloud

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/offers"
)

// experienceCache shares one reading of the recorded starts among searches.
type experienceCache struct {
	starts func(ctx context.Context, since time.Time) ([]offers.Start, error)

	mu     sync.Mutex
	seen   offers.Experience
	readAt time.Time
}

// get returns the last that could be read, since offers are worth listing without it.
func (c *experienceCache) get(ctx context.Context) offers.Experience {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if c.starts == nil || now.Sub(c.readAt) < freshFor {
		return c.seen
	}
	if starts, err := c.starts(ctx, now.Add(-offers.StartsKeptFor)); err == nil {
		c.seen, c.readAt = offers.Learn(starts, now), now
	} else if ctx.Err() == nil {
		slog.Warn("offers are ranked without the latest starts", "error", err)
	}
	return c.seen
}
