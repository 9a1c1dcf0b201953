package experiment

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// signalsAtOnce is how many of a sweep's points are signalled side by side.
const signalsAtOnce = 8

// WakeSweep signals a sweep only if it has something to do, so that its history does not grow with its points.
func (a Activities) WakeSweep(ctx context.Context, id string) error {
	sweep, err := a.Store.Sweep(ctx, id)
	if over, mustStop := sweep.Waiting() == 0 && !sweep.Active, sweep.TooManyFailed() && !sweep.Closed; err != nil || !over && !mustStop {
		return err
	}
	run, err := a.Store.Run(ctx, id)
	if err != nil {
		return err
	}
	return reconcile.Signal(ctx, a.Plant, run, wire.Recheck, wire.None{})
}

// SuperviseSweep closes a sweep before it lists the points to signal, so that it misses none.
func (a Activities) SuperviseSweep(ctx context.Context, order wire.SweepOrder) (wire.SweepProgress, error) {
	run, err := a.Store.Run(ctx, order.RunID)
	if err == nil && order.Close {
		err = a.Store.CloseSweep(ctx, run)
	}
	if err == nil && (order.PassHold || order.Stop != wire.StopRun{}) {
		err = a.signalPoints(ctx, run, order)
	}
	if err != nil {
		return wire.SweepProgress{}, err
	}
	changed, unsubscribe := a.Store.Subscribe(store.RunTopic(run.ID))
	defer unsubscribe()
	for {
		sweep, err := a.Store.Sweep(ctx, run.ID)
		if err != nil || !order.AwaitEnd || !sweep.Active {
			return progressOf(sweep), err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return wire.SweepProgress{}, ctx.Err()
		}
	}
}

func (a Activities) signalPoints(ctx context.Context, sweep store.Run, order wire.SweepOrder) error {
	points, err := a.Store.ActivePoints(ctx, sweep)
	if err != nil {
		return err
	}
	var all errgroup.Group
	all.SetLimit(signalsAtOnce)
	for _, point := range points {
		all.Go(func() error {
			if order.Stop != (wire.StopRun{}) {
				return reconcile.Signal(ctx, a.Plant, point, wire.Stop, order.Stop)
			}
			return reconcile.Signal(ctx, a.Plant, point, wire.SetHold, wire.Hold{Held: point.Held, Version: point.HoldVersion})
		})
	}
	return all.Wait()
}

func progressOf(sweep store.Sweep) wire.SweepProgress {
	if sweep.MaxRunning > 0 && sweep.Unended() >= sweep.MaxRunning {
		sweep.ProgressAt = store.Now()
	}
	return wire.SweepProgress{
		Total: sweep.Total, Started: sweep.Started, Done: sweep.Done, Failed: sweep.Failures(),
		Active: sweep.Active, TooManyFailed: sweep.TooManyFailed(), WaitingSince: int64(sweep.ProgressAt),
	}
}
