package machine

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Monitor probes and checks a ready host, and keeps its timetable. It returns when the host has failed two
// probes in a row, or has left that stage.
func (a Activities) Monitor(ctx context.Context, in wire.InstanceInput) (wire.Stage, error) {
	return a.during(ctx, in, a.monitor, api.InstanceReady)
}

func (a Activities) monitor(ctx context.Context, instance store.Instance) error {
	changed, unsubscribe := a.Store.Subscribe(store.InstanceTopic(instance.ID))
	defer unsubscribe()
	machine, err := a.Host(instance)
	if err != nil {
		return err
	}
	probePause := min(probeEvery, a.LostAfter/4)
	nextProbe, nextCheck := time.Now().Add(probePause), machine.LastChecked().Add(a.HealthInterval)
	if machine.LastChecked().IsZero() { // as after a restart, when all hosts would otherwise be checked at once
		nextCheck = time.Now().Add(rand.N(a.HealthInterval))
	}
	for {
		// The row is read at every turn, since the announcement of a change can be lost.
		if instance, err = a.Store.Instance(ctx, instance.ID); err != nil || instance.Status != api.InstanceReady {
			return err
		}
		var wake time.Time
		if instance, wake, err = health.Advance(ctx, a.Plant, instance); err != nil {
			return err
		}
		if now := time.Now(); now.After(nextProbe) || now.After(nextCheck) {
			if answered, err := a.probe(ctx, instance); !answered || err != nil {
				return err
			}
			nextProbe = time.Now().Add(probePause)
		}
		if time.Now().After(nextCheck) {
			nextCheck = time.Now().Add(a.HealthInterval)
			if _, _, err := health.Check(ctx, a.Plant, instance); err != nil {
				return err
			}
		}
		pause := min(time.Until(nextProbe), time.Until(nextCheck))
		if !wake.IsZero() {
			pause = min(pause, time.Until(wake))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		case <-time.After(pause):
		}
	}
}

// probe takes a host out of service if it fails twice.
func (a Activities) probe(ctx context.Context, instance store.Instance) (passed bool, err error) {
	why := health.Probe(ctx, a.Plant, instance)
	if why != nil {
		why = health.Probe(ctx, a.Plant, instance) // on a fresh connection
	}
	if why == nil || ctx.Err() != nil {
		return why == nil, ctx.Err()
	}
	_, err = health.Suspect(ctx, a.Plant, instance.ID, why.Error(), !errors.Is(why, host.ErrUnreachable))
	return false, err
}
