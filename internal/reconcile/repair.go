package reconcile

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

const (
	// repairWidth is how many runs are repaired side by side.
	repairWidth = 8
	// monitorsPerSecond keeps the monitors of many hosts from queueing in Temporal ahead of the first runs to start.
	monitorsPerSecond = 8
)

// resume follows a start. It has running jobs watched again without waiting out the heartbeats of the
// process that died, and repeats whatever that process may have stored but not signalled.
func (r *Reconciler) resume(ctx context.Context) error {
	runs, err := r.Store.UnsettledRuns(ctx)
	if err != nil {
		return err
	}
	var all errgroup.Group
	all.SetLimit(repairWidth)
	all.Go(func() error {
		_, err := SettleBrokers(ctx, r.Plant)
		return errors.Join(err, r.eachProject(ctx, r.resumeProject))
	})
	for _, run := range runs {
		all.Go(func() error { return r.resumeRun(ctx, run) })
	}
	return all.Wait()
}

func (r *Reconciler) resumeRun(ctx context.Context, run store.Run) error {
	r.Workflows.ForgetWorker(ctx, run.WorkflowID)
	if err := Signal(ctx, r.Plant, run, wire.Reattach, wire.None{}); err != nil {
		return err
	}
	// Signalling all runs at once would put their tasks in line ahead of every run that is granted blocks meanwhile.
	defer r.Workflows.AwaitSignals(ctx, run.WorkflowID)
	if run.PriorityVersion > 0 {
		if err := Signal(ctx, r.Plant, run, wire.Reprioritise, wire.Priority{Value: run.Priority, Version: run.PriorityVersion}); err != nil {
			return err
		}
	}
	if run.HoldVersion > 0 {
		if err := Signal(ctx, r.Plant, run, wire.SetHold, wire.Hold{Held: run.Held, Version: run.HoldVersion}); err != nil {
			return err
		}
	}
	if run.Type == spec.TypeTask {
		return nil
	}
	latest, err := r.Store.LatestRevision(ctx, run.ID)
	if err != nil || latest.Number == run.Revision {
		return err
	}
	return Signal(ctx, r.Plant, run, wire.Update, submission.TermsOf(run, latest))
}

func (r *Reconciler) resumeProject(ctx context.Context, project string) error {
	if err := signals.ToBroker(ctx, r.Workflows, project, wire.Reattach, wire.None{}); err != nil {
		return err
	}
	holdings, err := inventory.Read(ctx, r.Store, project)
	if err != nil {
		return err
	}
	if err := r.Workflows.AnnounceAll(ctx, project, holdings); err != nil {
		return err
	}
	instances, err := r.Store.Instances(ctx, project)
	for _, instance := range instances {
		if instance.Status != api.InstanceReady {
			err = errors.Join(err, r.Workflows.ToInstance(ctx, instance, wire.Reattach))
		}
	}
	return err
}

// resumeMonitors has ready hosts monitored again. They take jobs meanwhile, and one that is missed resumes when its
// activity's heartbeat times out.
func (r *Reconciler) resumeMonitors(ctx context.Context) error {
	pace := rate.NewLimiter(monitorsPerSecond, monitorsPerSecond)
	return r.eachProject(ctx, func(ctx context.Context, project string) error {
		instances, err := r.Store.Instances(ctx, project)
		for _, instance := range instances {
			if instance.Status == api.InstanceReady && pace.Wait(ctx) == nil {
				err = errors.Join(err, r.Workflows.ToInstance(ctx, instance, wire.Reattach))
			}
		}
		return err
	})
}

func (r *Reconciler) eachProject(ctx context.Context, do func(context.Context, string) error) error {
	projects, err := r.Store.Projects(ctx)
	for _, project := range projects {
		err = errors.Join(err, do(ctx, project))
	}
	return err
}

// repairRun deals with a run whose workflow was found not to be running. It starts the workflow of one
// that never had any, and reports that; any other unfinished run is reaped.
func repairRun(ctx context.Context, p *plant.Plant, id string) (started bool, err error) {
	// Read again: a workflow writes its run's final status before it closes.
	run, err := p.Store.Run(ctx, id)
	if err != nil || run.Status.Final() {
		return false, err
	}
	if run.Version == 0 { // it has never reported
		first, err := p.Store.Revision(ctx, id, 1)
		if err != nil {
			return false, err
		}
		if started, err := p.Workflows.StartRun(ctx, run, submission.TermsOf(run, first), nil); started || err != nil {
			return started, err
		}
	}
	// Its submission may have started it since the caller looked.
	if running, err := p.Workflows.Running(ctx, run.WorkflowID); running || err != nil {
		return running, err
	}
	if run, err = p.Store.Run(ctx, id); err != nil || run.Status.Final() {
		return false, err
	}
	return false, p.Workflows.Reap(ctx, run, signals.Orphaned)
}

// Signal reaches a run, first starting its workflow if a crash came between storing and starting it.
// A run that has just ended has no use for any signal.
func Signal[T any](ctx context.Context, p *plant.Plant, run store.Run, name wire.Signal[T], payload T) error {
	err := signals.ToRun(ctx, p.Workflows, run, name, payload)
	if !errors.Is(err, signals.ErrNoWorkflow) {
		return err
	}
	if started, err := repairRun(ctx, p, run.ID); err != nil || !started {
		return err
	}
	return signals.ToRun(ctx, p.Workflows, run, name, payload)
}
