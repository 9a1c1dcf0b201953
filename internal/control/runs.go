package control

import (
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/wire"
)

// Stop ends a run, with time to checkpoint unless it is aborted. Stopping a finished run does nothing.
func (s *Service) Stop(ctx context.Context, run store.Run, actor Actor, abort bool) error {
	if run.Status.Final() {
		return nil
	}
	stop := wire.StopRun{Reason: api.ReasonStoppedByUser, Message: "At the request of " + actor.User}
	if abort {
		stop.Reason = api.ReasonAbortedByUser
	}
	return reconcile.Signal(ctx, s.Plant, run, wire.Stop, stop)
}

// RetryNow cuts a backoff short, or fires a schedule early.
func (s *Service) RetryNow(ctx context.Context, run store.Run) error {
	if run.Status.Final() {
		return refusal.New(refusal.Conflict, "run %s has finished: apply its configuration again to rerun it", run.Name)
	}
	return reconcile.Signal(ctx, s.Plant, run, wire.RetryNow, wire.None{})
}

// SetPriority moves an active run within the queue, and sets what it may preempt or be preempted by.
func (s *Service) SetPriority(ctx context.Context, run store.Run, actor Actor, priority int) error {
	run, err := s.Store.SetPriority(ctx, run.ID, priority)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	change := wire.Priority{Value: run.Priority, Version: run.PriorityVersion}
	if err := reconcile.Signal(ctx, s.Plant, run, wire.Reprioritise, wire.Priority{Value: change.Value, Version: change.Version, By: actor.User}); err != nil {
		return err
	}
	// The run tells its broker too, but blocks freed after this call returns must already go by the new priority.
	defer s.snapshots.forget(run.Project)
	return signals.ToBroker(ctx, s.Workflows, run.Project, wire.RunPriority, wire.NewPriority{RunID: run.ID, Priority: change})
}

// DeleteRun removes a finished run and its logs.
func (s *Service) DeleteRun(ctx context.Context, run store.Run) error {
	return s.Store.DeleteRun(ctx, run.ID)
}
