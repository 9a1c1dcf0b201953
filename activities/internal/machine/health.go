package machine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

const (
	probeEvery = 15 * time.Second
	// An unreachable host is tried at a pace that slows from firstRevive to probeEvery.
	firstRevive = 500 * time.Millisecond
	// abandonFactor times LostAfter is how long a rented machine that is of no use is paid for.
	abandonFactor = 5
)

// Revive waits for an unreachable host. It takes no job until it has been detected again and cleared
// of stale ones. A rented machine is given back if its provider has ended it, or if it stays unfit and runs no job.
func (a Activities) Revive(ctx context.Context, in wire.InstanceInput) (wire.Stage, error) {
	return a.during(ctx, in, func(ctx context.Context, instance store.Instance) error {
		since := time.Now()
		for pause := firstRevive; ; pause = min(2*pause, probeEvery, a.LostAfter/4) {
			err := a.check(ctx, instance)
			fault, ok := errors.AsType[unfit](err)
			if !ok {
				return err
			}
			if err := a.recordFault(ctx, instance, api.InstanceUnreachable, fault); err != nil {
				return err
			}
			if instance.Rented() {
				if given, err := a.giveUpIfDead(ctx, instance, since, fault); given || err != nil {
					return err
				}
			}
			if err := sleep.For(ctx, pause); err != nil {
				return err
			}
			if instance, err = a.Store.Instance(ctx, instance.ID); err != nil || instance.Status != api.InstanceUnreachable {
				return err
			}
		}
	}, api.InstanceUnreachable)
}

func (a Activities) giveUpIfDead(ctx context.Context, instance store.Instance, since time.Time, fault error) (bool, error) {
	why, reclaimed := a.ended(ctx, instance)
	if limit := abandonFactor * a.LostAfter; why == "" && time.Since(since) >= limit {
		// A job's watch gives up on a silent host after LostAfter, so a job that is still live is being heard from.
		if live, err := a.Store.LiveJobIDsOn(ctx, instance.ID); len(live) > 0 || err != nil {
			return false, err
		}
		why = fmt.Sprintf("it did not answer for %s", spec.Duration(limit))
		if !errors.Is(fault, host.ErrUnreachable) {
			why = fmt.Sprintf("it failed its check for %s: %v", spec.Duration(limit), fault)
		}
	}
	if why == "" {
		return false, nil
	}
	_, err := a.edit(ctx, instance, func(i *store.Instance) (string, error) {
		i.Status, i.Message, i.Rental.V.Reclaimed = api.InstanceTerminating, why, reclaimed
		return "Giving it back: " + why, nil
	})
	return true, err
}
