package control

import (
	"context"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/spec"
)

// maxRerunRanges keeps a rerun's list of indices within the size of a configuration.
const maxRerunRanges = 50_000

// Rerun returns the configuration, private values included, that runs a finished run again. With failedOnly, a sweep
// leaves out its points that ended done. It has no defaults, so it gets those in force when it is submitted.
func (s *Service) Rerun(ctx context.Context, run store.Run, failedOnly bool) (*spec.Run, error) {
	switch {
	case !run.Status.Final():
		return nil, refusal.New(refusal.Conflict, "run %s is still active: stop it, or let it end first", run.Name)
	case failedOnly && run.Status == api.RunDone:
		return nil, refusal.New(refusal.Conflict, "run %s ended done, so nothing of it has failed", run.Name)
	}
	revision, err := s.Store.Revision(ctx, run.ID, run.Revision)
	if err != nil {
		return nil, err
	}
	config, err := submission.Stated(revision)
	if err != nil {
		return nil, err
	}
	if config.Priority, err = s.priorityOfRerun(ctx, run); err != nil {
		return nil, err
	}
	if run.SweepID != "" {
		return config, s.detachPoint(ctx, run, config)
	}
	if !failedOnly || config.Sweep == nil {
		return config, nil
	}
	done, err := s.Store.DoneIndices(ctx, run)
	if err != nil {
		return nil, err
	}
	if config.Sweep.Only = config.Sweep.Indices().Without(done); len(config.Sweep.Only) > maxRerunRanges {
		return nil, refusal.New(refusal.TooLarge, "the points of %s that are not done form more than %d ranges of indices: rerun all of it", run.Name, maxRerunRanges)
	}
	return config, nil
}

// detachPoint makes a point's configuration that of a run by itself, which waits as the sweep did: for its inputs, and for room.
func (s *Service) detachPoint(ctx context.Context, point store.Run, config *spec.Run) error {
	sweep, index, _ := strings.Cut(config.Name, "_") // only points have a _ in their names
	config.Name = sweep[:min(len(sweep), spec.MaxName-len(index)-1)] + "-" + index
	if config.Retry == nil {
		config.Retry, config.NeverRetry = &spec.Retry{Duration: spec.Off}, false
	}
	if !config.Retry.Has(spec.RetryNoCapacity) {
		config.Retry.OnEvents = slices.Insert(config.Retry.OnEvents, 0, spec.RetryNoCapacity)
	}
	inputs, err := s.Store.Inputs(ctx, point)
	for _, input := range inputs {
		if input.When != spec.WhenDone {
			config.DependsOn = append(config.DependsOn, spec.Dependency{Run: input.Name, When: input.When})
		}
	}
	return err
}

// priorityOfRerun is the run's last one, except that an admin's leave to pass the limit was for that run alone.
func (s *Service) priorityOfRerun(ctx context.Context, run store.Run) (int, error) {
	if admin, err := s.Store.PriorityAdmin(ctx, run.ID); err != nil || admin == "" {
		return run.Priority, err
	}
	limits, err := submission.LimitsOf(ctx, s.Store, run.Project, run.User)
	return min(run.Priority, limits.MaxPriority), err
}
