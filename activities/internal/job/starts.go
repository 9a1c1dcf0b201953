package job

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxStarts is how many jobs one process starts at once. Each start costs SSH traffic, SQL and Temporal calls, and
	// hundreds at the same moment would keep the API and the heartbeats of running jobs waiting.
	maxStarts = 8
	// longestTurn ends the turn of a start that waits for something else: a pull, an upload or a host that does not answer.
	longestTurn = 2 * time.Second
)

// starts lets jobs take turns at starting, first come first served.
type starts struct{ turns *semaphore.Weighted }

func newStarts() starts { return starts{semaphore.NewWeighted(maxStarts)} }

// await returns when a job may start. Its turn lasts until done is called, which may be repeated, or for longestTurn.
func (s starts) await(ctx context.Context) (done func(), err error) {
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	release := sync.OnceFunc(func() { s.turns.Release(1) })
	timer := time.AfterFunc(longestTurn, release)
	return func() {
		timer.Stop()
		release()
	}, nil
}
