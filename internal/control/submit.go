package control

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// startDeadline is how long a submission waits for Temporal. After that the reconciler starts the run.
const startDeadline = 10 * time.Second

// Submit is SubmitAll for one run.
func (s *Service) Submit(ctx context.Context, project string, actor Actor, config *spec.Run, idempotencyKey string) (store.Run, error) {
	runs, err := s.SubmitAll(ctx, project, actor, []*spec.Run{config}, idempotencyKey)
	if err != nil {
		return store.Run{}, err
	}
	return runs[0], nil
}

// SubmitAll stores all of some runs or none, and starts their workflows. A run may depend on those before it. Once it
// returns the runs, they will not be lost. A repeat under the same idempotency key returns the first ones.
func (s *Service) SubmitAll(ctx context.Context, project string, actor Actor, configs []*spec.Run, idempotencyKey string) ([]store.Run, error) {
	if earlier, err := s.Store.RunsByIdempotencyKey(ctx, project, actor.User, idempotencyKey); len(earlier) > 0 || err != nil {
		return earlier, err
	}
	limits, err := submission.LimitsOf(ctx, s.Store, project, actor.User)
	if err != nil {
		return nil, err
	}
	revisions := make([]store.Revision, len(configs))
	for i := range configs {
		if revisions[i], err = limits.Fill(configs[i]); err != nil {
			return nil, err
		}
		config := revisions[i].Config
		if err := cmp.Or(limits.CheckPriority(config.Priority), limits.CheckDuration(config), submission.CheckRun(ctx, s.Plant, project, actor.User, config)); err != nil {
			return nil, err
		}
		if err := submission.CheckPointsStarted(ctx, s.Store, project, config); err != nil {
			return nil, err
		}
		if err := s.queued.admit(ctx, s.Store, project); err != nil {
			return nil, err
		}
	}
	turn, leave, err := s.arriving.enter(ctx)
	if err != nil {
		return nil, err
	}
	submissions := submissionsOf(project, actor, revisions, limits.MaxWaiting, idempotencyKey)
	runs, err := s.Store.CreateRuns(ctx, submissions)
	if err != nil || runs[0].ID != submissions[0].ID {
		leave()
		return runs, err
	}
	reported, unsubscribe := s.Store.Subscribe(store.RunTopic(runs[len(runs)-1].ID))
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
	for i, run := range runs {
		if _, err := s.Workflows.StartRun(ctx, run, wire.TermsOf(submissions[i].Config, 1, 1), nil); err != nil {
			slog.Warn("a stored run has no workflow yet; the reconciler will start it", "run", run.ID, "error", err)
		}
	}
	return runs, nil
}

// submissionsOf names the runs that have no name, and has them queue in their order.
func submissionsOf(project string, actor Actor, revisions []store.Revision, maxWaiting int, idempotencyKey string) []store.Submission {
	submissions, now := make([]store.Submission, len(revisions)), store.Now()
	for i, revision := range revisions {
		id, named := store.NewID(), *revision.Config
		if named.Name == "" {
			named.Name = string(named.Type) + "-" + id[:6]
		}
		submissions[i] = store.Submission{Config: &named, Defaults: revision.Defaults, MaxWaiting: maxWaiting, Run: store.Run{
			ID: id, Project: project, Name: named.Name, Type: named.Type, User: actor.User, ByAdmin: actor.Admin, Priority: named.Priority,
			IdempotencyKey: idempotencyKey, WorkflowID: wire.RunID(project, named.Name, id), SubmittedAt: now + store.Micros(i),
		}}
	}
	return submissions
}
