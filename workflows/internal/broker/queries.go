package broker

import (
	"errors"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/wire"
)

var errRecovering = errors.New("the broker is recovering")

// answerQueries refuses them until the state has been recovered.
func (b *broker) answerQueries(ctx workflow.Context, recovered *bool) error {
	snapshot := func() (*state.State, error) {
		if !*recovered {
			return nil, errRecovering
		}
		return &b.State, nil
	}
	likelyHosts := func(now time.Time) ([]placement.LikelyHost, error) {
		if !*recovered {
			return nil, errRecovering
		}
		return planner.LikelyHosts(&b.State, now), nil //workflowcheck:ignore A query changes nothing, and is never replayed.
	}
	return errors.Join(workflow.SetQueryHandler(ctx, wire.SnapshotQuery, snapshot), workflow.SetQueryHandler(ctx, wire.LikelyHostsQuery, likelyHosts))
}
