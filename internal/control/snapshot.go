package control

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/berth-run/berth/internal/courier"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/wire"
)

const (
	// snapshotLife is how long one query of a broker answers every question about its project.
	snapshotLife  = time.Second
	queryDeadline = 5 * time.Second
)

// snapshots keeps each broker's latest state.
type snapshots struct{ byProject sync.Map }

type snapshot struct {
	// turn is held during a query, so that those who ask meanwhile share its answer.
	turn  chan struct{}
	taken time.Time
	state *placement.State
}

func (c *snapshots) forget(project string) { c.byProject.Delete(project) }

// snapshot returns a broker's state as of notBefore or later. A query adds nothing to the broker's history.
func (s *Service) snapshot(ctx context.Context, project string, notBefore time.Time) (*placement.State, error) {
	entry, _ := s.snapshots.byProject.LoadOrStore(project, &snapshot{turn: make(chan struct{}, 1)})
	cached := entry.(*snapshot)
	select {
	case cached.turn <- struct{}{}:
		defer func() { <-cached.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if cached.taken.After(notBefore) {
		return cached.state, nil
	}
	taken := time.Now()
	state, err := s.queryBroker(ctx, project)
	if err != nil {
		return nil, refusal.New(refusal.Unavailable, "the broker of project %s does not answer; is a worker running? (%v)", project, err)
	}
	cached.taken, cached.state = taken, state
	return state, nil
}

// queryBroker starts a broker where none is running, and waits for one that is recovering.
func (s *Service) queryBroker(ctx context.Context, project string) (*placement.State, error) {
	ctx, cancel := context.WithTimeout(ctx, queryDeadline)
	defer cancel()
	for {
		state, err := s.Courier.Snapshot(ctx, project)
		if _, recovering := errors.AsType[*serviceerror.QueryFailed](err); !recovering && !errors.Is(err, courier.ErrNoWorkflow) {
			return state, err
		}
		if errors.Is(err, courier.ErrNoWorkflow) {
			if err := courier.ToBroker(ctx, s.Courier, project, wire.Capacity, wire.Holdings{}); err != nil {
				return nil, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(25 * time.Millisecond):
		}
	}
}
