package control

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// MaxWaiting is how many runs of one project may wait at once.
const MaxWaiting = 12_000

// startDeadline is how long a submission waits for Temporal. After that the sweep starts the run.
const startDeadline = 10 * time.Second

// Submit stores a run and starts its workflow. Once it returns a run, that run will not be lost.
// A repeat under the same idempotency key returns the first run.
func (s *Service) Submit(ctx context.Context, project string, actor Actor, config *spec.Run, idempotencyKey string) (store.Run, error) {
	if earlier, found, err := s.Store.RunByIdempotencyKey(ctx, project, actor.User, idempotencyKey); found || err != nil {
		return earlier, err
	}
	if err := s.CheckRun(ctx, project, config); err != nil {
		return store.Run{}, err
	}
	if err := s.queued.admit(ctx, s.Store, project); err != nil {
		return store.Run{}, err
	}
	id, named := store.NewID(), *config
	if named.Name == "" {
		named.Name = string(named.Type) + "-" + id[:6]
	}
	run, err := s.Store.CreateRun(ctx, store.Run{
		ID: id, Project: project, Name: named.Name, Type: named.Type, User: actor.User, ByAdmin: actor.Admin, Priority: named.Priority,
		IdempotencyKey: idempotencyKey, WorkflowID: wire.RunID(project, named.Name, id), SubmittedAt: store.Now(),
	}, &named)
	if err != nil || run.ID != id {
		return run, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startDeadline)
	defer cancel()
	if _, err := s.Courier.StartRun(ctx, run, wire.TermsOf(&named, 1, 1, actor.Admin)); err != nil {
		slog.Warn("a stored run has no workflow yet; the sweep will start it", "run", run.ID, "error", err)
	}
	return run, nil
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
		waiting, err := db.WaitingRuns(ctx, project)
		if err != nil {
			return err
		}
		if waiting >= MaxWaiting {
			return refusal.New(refusal.TooMany, "project %s has %d runs waiting, which is its limit: submit again when some have started", project, waiting)
		}
		q.credit[project] = min(MaxWaiting-waiting, 100)
	}
	q.credit[project]--
	return nil
}
