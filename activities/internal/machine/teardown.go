package machine

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// disownDeadline is how long removing one of the team's own hosts waits for it to answer.
const disownDeadline = 10 * time.Second

// Teardown ends an instance. A rented one is terminated only once its provider confirms that it is gone.
func (a Activities) Teardown(ctx context.Context, in wire.InstanceInput) (wire.Stage, error) {
	return a.during(ctx, in, func(ctx context.Context, instance store.Instance) error {
		if !instance.Rented() {
			a.disown(ctx, instance)
		} else if err := a.release(ctx, instance); err != nil {
			return errors.Join(err, a.setMessage(ctx, instance, "It may still be billed, and Berth keeps trying to delete it: "+err.Error()))
		}
		_, err := a.edit(ctx, instance, func(i *store.Instance) (string, error) {
			i.Status, i.TerminatedAt = api.InstanceTerminated, store.Now()
			return "Terminated", nil
		})
		return err
	}, api.InstanceTerminating)
}

// release deletes a machine. One whose create got no reply is first seen here, and was billed all the same.
func (a Activities) release(ctx context.Context, instance store.Instance) error {
	a.noteStart(ctx, instance, offers.Abandoned)
	if err := a.unmountAll(ctx, instance); err != nil {
		return err
	}
	failure := a.Market.Release(ctx, a.rental(instance))
	_, err := a.startBill(ctx, instance)
	return errors.Join(failure, err)
}

// disown kills what is left on the host and lets another fleet have it. One that cannot be reached is removed all the same.
func (a Activities) disown(ctx context.Context, instance store.Instance) {
	ctx, cancel := context.WithTimeout(ctx, disownDeadline)
	defer cancel()
	machine, err := a.Host(instance)
	if err == nil {
		err = machine.Disown(ctx, a.owner(instance))
	}
	if err != nil {
		slog.Warn("a removed host was not cleared of its jobs, and still records its owner", "instance", instance.Name, "error", err)
	}
}
