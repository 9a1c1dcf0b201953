// Package activities holds every side effect of Berth's workflows: on hosts, in clouds and in SQL.
// To extend Berth, see its subpackages hook and backend, and package worker.
package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/berth-run/berth/activities/internal/admission"
	"github.com/berth-run/berth/activities/internal/brokerage"
	"github.com/berth-run/berth/activities/internal/experiment"
	"github.com/berth-run/berth/activities/internal/job"
	"github.com/berth-run/berth/activities/internal/machine"
	"github.com/berth-run/berth/activities/internal/scaling"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
)

// Register adds Berth's own activities to berthd's worker.
func Register(registry worker.ActivityRegistry, p *plant.Plant) {
	broker := brokerage.Activities{Plant: p}
	register(registry, wire.Report, func(ctx context.Context, report wire.RunReport) (wire.None, error) {
		if err := submission.AddShapes(ctx, p.Store, report); err != nil {
			return wire.None{}, err
		}
		if err := p.Store.RecordWanted(ctx, report); err != nil {
			return wire.None{}, err
		}
		return broker.Report(ctx, report)
	})
	register(registry, wire.RecordEvent, broker.RecordEvent)
	register(registry, wire.Recover, broker.Recover)
	register(registry, wire.Provision, broker.Provision)
	register(registry, wire.ProvisionAll, broker.ProvisionAll)
	register(registry, wire.FindOffers, broker.FindOffersFor)
	register(registry, wire.Dispatch, broker.Dispatch)
	register(registry, wire.ShouldMove, (&brokerage.Mover{Plant: p}).ShouldMove)

	jobs := job.NewActivities(p)
	register(registry, wire.RunJob, jobs.RunWhileHealthy)
	register(registry, wire.RunGang, jobs.RunGang)
	register(registry, wire.DrainJob, jobs.Drain)
	register(registry, wire.StopJob, jobs.Stop)
	register(registry, wire.CollectFiles, jobs.Collect)
	register(registry, wire.ReapRun, jobs.Reap)
	register(registry, wire.WatchLoad, scaling.Activities{Store: p.Store}.WatchLoad)

	machines := machine.Activities{Plant: p}
	register(registry, wire.LoadInstance, machines.Load)
	register(registry, wire.ProvisionMachine, machines.Provision)
	register(registry, wire.InspectHost, machines.Inspect)
	register(registry, wire.MonitorHost, machines.Monitor)
	register(registry, wire.ReviveHost, machines.Revive)
	register(registry, wire.Teardown, machines.Teardown)
	register(registry, wire.ManageVolume, machines.ManageVolume)

	hooks := admission.Activities{Plant: p}
	register(registry, wire.DescribeRun, hooks.Describe)
	register(registry, wire.AmendRun, hooks.Amend)
	register(registry, wire.StoreHookEnv, hooks.StoreEnv)

	experiments := experiment.Activities{Plant: p}
	register(registry, wire.SuperviseSweep, experiments.SuperviseSweep)
	register(registry, wire.CheckDependencies, experiments.CheckDependencies)
	register(registry, wire.AnnounceEnd, experiments.AnnounceEnd)
	register(registry, wire.WakeDependents, experiments.WakeDependents)
}

// register ties a function to its name's types, and heartbeats for it while it runs.
func register[In, Out any](registry worker.ActivityRegistry, name wire.Activity[In, Out], run func(context.Context, In) (Out, error)) {
	registry.RegisterActivityWithOptions(func(ctx context.Context, in In) (Out, error) {
		if timeout := activity.GetInfo(ctx).HeartbeatTimeout; timeout > 0 {
			beating, stop := context.WithCancel(ctx)
			defer stop()
			go beat(beating, timeout/3)
		}
		out, err := run(ctx, in)
		return out, quietIfAbandoned(ctx, err)
	}, activity.RegisterOptions{Name: string(name)})
}

// quietIfAbandoned keeps an error out of berthd's log if the activity's workflow has cancelled it or has ended.
func quietIfAbandoned(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	if _, ended := errors.AsType[*serviceerror.NotFound](cause); err == nil || !ended && !temporal.IsCanceledError(cause) {
		return err
	}
	return temporal.NewApplicationErrorWithOptions("it was abandoned", "Abandoned", temporal.ApplicationErrorOptions{
		Cause: err, Category: temporal.ApplicationErrorCategoryBenign,
	})
}

// beat sends nothing at first, so a quick activity pays for no heartbeat.
func beat(ctx context.Context, every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			// A heartbeat that is cancelled in mid-write makes Temporal reload the whole shard, which stalls every workflow.
			activity.RecordHeartbeat(context.WithoutCancel(ctx))
		}
	}
}
