package control

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/courier"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// repairWidth is how many runs are repaired side by side.
const repairWidth = 8

// Start sets up the local fleet. It belongs to a process with the worker role, and must be followed by Maintain.
func (s *Service) Start(ctx context.Context) error {
	if err := s.applyLocalFleet(ctx); err != nil {
		return fmt.Errorf("set up the local fleet: %w", err)
	}
	return nil
}

// resume follows a start. It has running jobs watched again without waiting out the heartbeats of the
// process that died, and repeats whatever that process may have stored but not signalled.
func (s *Service) resume(ctx context.Context) error {
	runs, err := s.Store.UnsettledRuns(ctx)
	if err != nil {
		return err
	}
	var all errgroup.Group
	all.SetLimit(repairWidth)
	all.Go(func() error { return s.eachProject(ctx, s.resumeProject) })
	for _, run := range runs {
		all.Go(func() error { return s.resumeRun(ctx, run) })
	}
	return all.Wait()
}

func (s *Service) resumeRun(ctx context.Context, run store.Run) error {
	if err := signal(ctx, s, run, wire.Reattach, wire.None{}); err != nil {
		return err
	}
	if run.PriorityVersion > 0 {
		if err := signal(ctx, s, run, wire.Reprioritise, wire.Priority{Value: run.Priority, Version: run.PriorityVersion}); err != nil {
			return err
		}
	}
	if run.Type == spec.TypeTask {
		return nil
	}
	latest, err := s.Store.LatestRevision(ctx, run.ID)
	if err != nil || latest.Number == run.Revision {
		return err
	}
	return signal(ctx, s, run, wire.Update, termsOf(run, latest))
}

func (s *Service) resumeProject(ctx context.Context, project string) error {
	if err := courier.ToBroker(ctx, s.Courier, project, wire.Reattach, wire.None{}); err != nil {
		return err
	}
	holdings, err := s.Holdings(ctx, project)
	if err != nil {
		return err
	}
	if err := courier.ToBroker(ctx, s.Courier, project, wire.Capacity, holdings); err != nil {
		return err
	}
	instances, err := s.Store.Instances(ctx, project)
	for _, instance := range instances {
		err = errors.Join(err, s.Courier.ToInstance(ctx, instance, wire.Reattach))
	}
	return err
}

func (s *Service) eachProject(ctx context.Context, do func(context.Context, string) error) error {
	projects, err := s.Store.Projects(ctx)
	for _, project := range projects {
		err = errors.Join(err, do(ctx, project))
	}
	return err
}

// repairRun deals with a run whose workflow was found not to be running. It starts the workflow of one
// that never had any, and reports that; any other unfinished run is reaped.
func (s *Service) repairRun(ctx context.Context, id string) (started bool, err error) {
	// Read again: a workflow writes its run's final status before it closes.
	run, err := s.Store.Run(ctx, id)
	if err != nil || run.Status.Final() {
		return false, err
	}
	if run.Status == api.RunSubmitted && run.Version == 0 {
		first, err := s.Store.Revision(ctx, id, 1)
		if err != nil {
			return false, err
		}
		if started, err := s.Courier.StartRun(ctx, run, termsOf(run, first)); started || err != nil {
			return started, err
		}
	}
	// Its submission may have started it since the caller looked.
	if running, err := s.Courier.Running(ctx, run.WorkflowID); running || err != nil {
		return running, err
	}
	if run, err = s.Store.Run(ctx, id); err != nil || run.Status.Final() {
		return false, err
	}
	return false, s.Courier.Reap(ctx, run, courier.Orphaned)
}
