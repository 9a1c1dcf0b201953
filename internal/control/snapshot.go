package control

import (
	"context"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/sleep"
)

const (
	// snapshotLife is how old an answer may be for a plan or a health check. What a page shows until its next change must be new.
	snapshotLife = time.Second
	// restFactor spaces queries by a multiple of the time that the last one took, up to snapshotLife, so that readers cannot crowd out scheduling.
	restFactor = 4
)

// snapshots keeps each broker's latest state.
type snapshots struct{ byProject sync.Map }

type snapshot struct {
	// turn is held during a query, so that those who ask meanwhile share its answer.
	turn  chan struct{}
	taken time.Time
	// next is the earliest time for another query.
	next  time.Time
	state *state.State
}

func (c *snapshots) forget(project string) { c.byProject.Delete(project) }

// snapshot returns a broker's state as of notBefore or later. A query adds nothing to the broker's history.
func (s *Service) snapshot(ctx context.Context, project string, notBefore time.Time) (*state.State, error) {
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
	if err := sleep.For(ctx, time.Until(cached.next)); err != nil {
		return nil, err
	}
	taken := time.Now()
	state, err := s.Workflows.Snapshot(ctx, project)
	if err != nil {
		return nil, refusal.New(refusal.Unavailable, "the broker of project %s does not answer; is a worker running? (%v)", project, err)
	}
	cached.taken, cached.state = taken, state
	cached.next = time.Now().Add(min(restFactor*time.Since(taken), snapshotLife))
	return state, nil
}
