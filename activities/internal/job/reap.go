package job

import (
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Reap ends a run that has lost its workflow: it forbids new jobs, kills those there are, and only then frees the leases.
// It collects their files as the workflow would have.
func (a *Activities) Reap(ctx context.Context, in wire.ReapInput) (attempts int, err error) {
	run, err := a.Store.Run(ctx, in.RunID)
	if err != nil {
		return 0, err
	}
	report := wire.RunReport{
		RunID: run.ID, Project: run.Project, Version: store.ReapVersion,
		Standing: wire.Standing{Status: api.RunTerminating, Message: in.Result.Message},
	}
	if err := a.Store.RecordReport(ctx, report); err != nil {
		return 0, err
	}
	if err := a.killAll(ctx, run); err != nil {
		return 0, err
	}
	uncollected, err := a.Store.UncollectedJobs(ctx, run.ID, math.MaxInt32)
	if err != nil {
		return 0, err
	}
	collect := wire.CollectOrder{RunID: run.ID, Attempt: math.MaxInt32, Last: true}
	if slices.ContainsFunc(uncollected, func(job store.Job) bool { return job.Outcome.V.HoldsBlocks }) {
		if _, err := a.Collect(ctx, collect); err != nil {
			return 0, err
		}
	}
	replicas, err := a.Store.Replicas(ctx, run.ID)
	if err != nil {
		return 0, err
	}
	var releases []wire.Demand
	for _, replica := range replicas {
		releases = append(releases, wire.Demand{Key: placement.Key{Run: run.ID, Replica: replica}, Seq: wire.LastSeq})
	}
	if err := a.Workflows.Demand(ctx, a.Store, run.Project, releases); err != nil {
		return 0, err
	}
	if _, err := a.Collect(ctx, collect); err != nil {
		return 0, err
	}
	report.Version++
	report.Standing.Status, report.Standing.Reason = in.Result.Reason.Status(), in.Result.Reason
	report.Events = []string{"Finished: " + in.Result.Message}
	return run.Attempt, a.Store.RecordReport(ctx, report)
}

func (a *Activities) killAll(ctx context.Context, run store.Run) error {
	jobs, err := a.Store.LiveJobs(ctx, run.ID)
	if err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	for _, job := range jobs {
		all.Go(func() (err error) {
			w := &watch{Activities: a, run: run, job: job, until: wire.Ended}
			if w.instance, err = a.Store.Instance(ctx, job.InstanceID); err != nil {
				return err
			}
			outcome, err := w.follow(ctx)
			if err == nil {
				_, err = w.end(ctx, outcome, false)
			}
			return err
		})
	}
	return all.Wait()
}
