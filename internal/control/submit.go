package control

import (
	"context"
	"log/slog"
	"time"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// startDeadline is how long a submission waits for Temporal. After that the sweep starts the run.
const startDeadline = 10 * time.Second

// Submit stores a run and starts its workflow. Once it returns a run, that run will not be lost.
// A repeat under the same idempotency key returns the first run.
func (s *Service) Submit(ctx context.Context, project string, actor Actor, config *spec.Run, idempotencyKey string) (store.Run, error) {
	if earlier, found, err := s.Store.RunByIdempotencyKey(ctx, project, actor.User, idempotencyKey); found || err != nil {
		return earlier, err
	}
	if err := submission.CheckRun(ctx, s.Store, project, config); err != nil {
		return store.Run{}, err
	}
	if err := s.queued.admit(ctx, s.Store, project); err != nil {
		return store.Run{}, err
	}
	turn, leave, err := s.arriving.enter(ctx)
	if err != nil {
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
		leave()
		return run, err
	}
	reported, unsubscribe := s.Store.Subscribe(store.RunTopic(id))
	go func() {
		defer unsubscribe()
		select {
		case <-reported:
			leave()
		case <-turn.Done():
		}
	}()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startDeadline)
	defer cancel()
	if _, err := s.Workflows.StartRun(ctx, run, wire.TermsOf(&named, 1, 1)); err != nil {
		slog.Warn("a stored run has no workflow yet; the sweep will start it", "run", run.ID, "error", err)
	}
	return run, nil
}
