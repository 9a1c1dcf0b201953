package control

import (
	"cmp"
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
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
	limits, err := submission.LimitsOf(ctx, s.Store, run.Project, actor.User)
	if err := cmp.Or(err, s.mayPrioritise(ctx, run, limits, priority)); err != nil {
		return err
	}
	if limits.Admin {
		run, err = s.Store.SetPriorityAsAdmin(ctx, run.ID, priority, actor.User)
	} else {
		run, err = s.Store.SetPriority(ctx, run.ID, priority)
	}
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

// mayPrioritise takes the limits of whoever asks. They may lower a priority that an admin has put above those.
func (s *Service) mayPrioritise(ctx context.Context, run store.Run, limits submission.Limits, priority int) error {
	if err := limits.CheckPriority(priority); err != nil && priority > run.Priority {
		return err
	}
	if limits.Admin {
		return nil
	}
	return s.Store.CheckRaise(ctx, run, priority)
}

// SetHeld keeps a waiting run from starting, or lets it start again. It keeps its place in the queue.
func (s *Service) SetHeld(ctx context.Context, run store.Run, actor Actor, held bool) error {
	run, err := s.Store.SetHeld(ctx, run.ID, held)
	if err != nil {
		return err
	}
	return reconcile.Signal(context.WithoutCancel(ctx), s.Plant, run, wire.SetHold, wire.Hold{Held: run.Held, Version: run.HoldVersion, By: actor.User})
}

// DeleteRun removes a finished run and its logs.
func (s *Service) DeleteRun(ctx context.Context, run store.Run) error {
	return s.Store.DeleteRun(ctx, run.ID)
}
