// Package scaling decides how many replicas a service's load calls for.
package scaling

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

const (
	// While a delay runs, the load is read every eagerPause. Otherwise a reading only has to notice a web process that has died.
	eagerPause = 500 * time.Millisecond
	calmPause  = 10 * time.Second
)

// Activities serves WatchLoad.
type Activities struct{ Store *store.Store }

// WatchLoad sums what the web processes have measured, each time that one of them has news.
func (a Activities) WatchLoad(ctx context.Context, watch wire.LoadWatch) (wire.Rescale, error) {
	revision, err := a.Store.Revision(ctx, watch.RunID, watch.Revision)
	if err != nil {
		return wire.Rescale{}, err
	}
	changed, unsubscribe := a.Store.Subscribe(store.LoadTopic(watch.RunID))
	defer unsubscribe()
	for config, trend := revision.Config, watch.Trend; ; {
		loads, err := a.Store.Loads(ctx, watch.RunID)
		if err != nil {
			return wire.Rescale{}, err
		}
		total := 0.0
		for _, load := range loads {
			total += load.Value
		}
		if wanted := follow(&trend, config, watch.Replicas, total, time.Now()); wanted != watch.Replicas {
			return wire.Rescale{Replicas: wanted, Reason: explain(*config.Scaling, watch.Replicas, total), Trend: trend}, nil
		}
		pause := calmPause
		if trend.AtLeast[len(trend.AtLeast)-1].Replicas != watch.Replicas {
			pause = eagerPause
		}
		select {
		case <-ctx.Done():
			return wire.Rescale{}, context.Cause(ctx)
		case <-changed:
		case <-time.After(pause):
		}
	}
}

var units = map[spec.Metric]string{spec.MetricRPS: "requests a second", spec.MetricConcurrency: "requests in flight"}

func explain(rules spec.Scaling, current int, load float64) string {
	switch {
	case current == 0:
		return "a request has come"
	case load == 0:
		return "it has no requests"
	default:
		return fmt.Sprintf("it has %.2f %s, and a replica's target is %s", load, units[rules.Metric], strconv.FormatFloat(rules.Target, 'f', -1, 64))
	}
}
