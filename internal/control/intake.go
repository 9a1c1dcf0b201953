package control

import (
	"context"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// MaxWaiting is how many runs of one project may wait at once.
const MaxWaiting = 12_000

const (
	// maxArriving is how many runs may be between their submission and their first report.
	maxArriving = 12
	// arrivalTimeout keeps submissions going while no worker takes them up.
	arrivalTimeout = time.Second
)

// arrivals paces a flood of submissions. Storing a run is quicker than queueing it, and the
// difference would pile up in Temporal, ahead of every grant and of any urgent run.
type arrivals chan struct{}

// enter waits for a turn, which lasts until leave is called, or for arrivalTimeout.
func (a arrivals) enter(ctx context.Context) (turn context.Context, leave func(), err error) {
	select {
	case a <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	turn, leave = context.WithTimeout(context.WithoutCancel(ctx), arrivalTimeout)
	context.AfterFunc(turn, func() { <-a })
	return turn, leave, nil
}

// queueCounts spares most submissions a count of the queue.
type queueCounts struct {
	mu sync.Mutex
	// credit is how many more runs a project may submit before it is counted again.
	credit map[string]int
}

func (q *queueCounts) admit(ctx context.Context, db *store.Store, project string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.credit == nil {
		q.credit = map[string]int{}
	}
	if q.credit[project] == 0 {
		room, err := roomInQueue(ctx, db, project)
		if err != nil {
			return err
		}
		q.credit[project] = max(1, min(room-maxArriving, 100)) // the count misses runs that are admitted but not yet stored
	}
	q.credit[project]--
	return nil
}

// roomInQueue returns how many more runs may wait, or a refusal if none may.
func roomInQueue(ctx context.Context, db *store.Store, project string) (int, error) {
	waiting, err := db.WaitingRuns(ctx, project)
	if err == nil && waiting >= MaxWaiting {
		err = refusal.New(refusal.TooMany, "project %s has %d runs waiting, which is its limit: submit again when some have started", project, waiting)
	}
	return MaxWaiting - waiting, err
}
