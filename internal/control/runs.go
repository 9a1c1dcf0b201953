package control

import (
	"context"
	"errors"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/courier"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// signal reaches a run, first starting its workflow if a crash came between storing and starting it.
// A run that has just ended has no use for any signal.
func signal[T any](ctx context.Context, s *Service, run store.Run, name wire.Signal[T], payload T) error {
	err := courier.ToRun(ctx, s.Courier, run, name, payload)
	if !errors.Is(err, courier.ErrNoWorkflow) {
		return err
	}
	if started, err := s.repairRun(ctx, run.ID); err != nil || !started {
		return err
	}
	return courier.ToRun(ctx, s.Courier, run, name, payload)
}

// Stop ends a run, with time to checkpoint unless it is aborted. Stopping a finished run does nothing.
func (s *Service) Stop(ctx context.Context, run store.Run, abort bool) error {
	if run.Status.Final() {
		return nil
	}
	stop := wire.StopRun{Reason: api.ReasonStoppedByUser}
	if abort {
		stop.Reason = api.ReasonAbortedByUser
	}
	return signal(ctx, s, run, wire.Stop, stop)
}

// RetryNow cuts a backoff short, or fires a schedule early.
func (s *Service) RetryNow(ctx context.Context, run store.Run) error {
	if run.Status.Final() {
		return refusal.New(refusal.Conflict, "run %s has finished: apply its configuration again to rerun it", run.Name)
	}
	return signal(ctx, s, run, wire.RetryNow, wire.None{})
}

// SetPriority moves an active run within the queue, and sets what it may preempt or be preempted by.
func (s *Service) SetPriority(ctx context.Context, run store.Run, priority int) error {
	run, err := s.Store.SetPriority(ctx, run.ID, priority)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	change := wire.Priority{Value: run.Priority, Version: run.PriorityVersion}
	if err := signal(ctx, s, run, wire.Reprioritise, change); err != nil {
		return err
	}
	// The run tells its broker too, but blocks freed after this call returns must already go by the new priority.
	defer s.snapshots.forget(run.Project)
	return courier.ToBroker(ctx, s.Courier, run.Project, wire.RunPriority, wire.NewPriority{RunID: run.ID, Priority: change})
}

// DeleteRun removes a finished run and its logs.
func (s *Service) DeleteRun(ctx context.Context, run store.Run) error {
	return s.Store.DeleteRun(ctx, run.ID)
}
