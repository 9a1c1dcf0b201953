package job

import (
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Drain takes a job out of traffic, and waits until every web process has seen that and has finished its requests on it.
func (a *Activities) Drain(ctx context.Context, order wire.DrainOrder) (wire.None, error) {
	changed, unsubscribe := a.Store.Subscribe(store.LoadTopic(order.RunID))
	defer unsubscribe()
	if err := a.Store.SetStopping(ctx, order.JobRef); err != nil {
		return wire.None{}, err
	}
	if order.Retired { // a process that has just had its first request may not have said so yet
		if err := sleep.For(ctx, min(linger, time.Until(order.Until))); err != nil {
			return wire.None{}, err
		}
	}
	for time.Now().Before(order.Until) {
		loads, err := a.Store.Loads(ctx, order.RunID)
		if err != nil || !slices.ContainsFunc(loads, func(load store.Load) bool {
			return slices.Contains(load.Using.V, order.Replica) || order.Retired && slices.Contains(load.Sockets.V, order.Replica)
		}) {
			return wire.None{}, err
		}
		select {
		case <-ctx.Done():
			return wire.None{}, context.Cause(ctx)
		case <-changed:
		case <-time.After(min(time.Second, time.Until(order.Until))): // nothing announces that a process has died
		}
	}
	return wire.None{}, nil
}
