// Package health finds out whether a host works, and takes one that does not out of service.
// The rules are in package condition; this one asks the hosts and keeps the rows and the broker current.
package health

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
)

// Suspect takes a host out of service until its workflow has cleared it, and tells the broker.
func Suspect(ctx context.Context, p *plant.Plant, instanceID, why string, answered bool) (store.Instance, error) {
	suspend := p.Store.SuspectInstance
	if answered {
		suspend = p.Store.RecheckInstance
	}
	instance, err := suspend(ctx, instanceID, why)
	if err != nil {
		return instance, err
	}
	return instance, p.Workflows.Announce(ctx, instance)
}

// AfterRefusal deals with a host on which blocks could not be claimed. A finding, such as a full disk, may explain it.
func AfterRefusal(ctx context.Context, p *plant.Plant, instance store.Instance, refusal error) (store.Instance, error) {
	answered := !errors.Is(refusal, host.ErrUnreachable)
	if answered {
		checked, _, err := Check(ctx, p, instance)
		if err != nil || checked.Health().Status == api.Unhealthy {
			return checked, err
		}
	}
	slog.Warn("a host's blocks could not be claimed", "instance", instance.Name, "error", refusal)
	return Suspect(ctx, p, instance.ID, DescribeRefusal(refusal), answered)
}

// DescribeRefusal says why blocks could not be claimed. It leaves out which job is in the way, since in a pool that may be another project's.
func DescribeRefusal(refusal error) string {
	if errors.Is(refusal, host.ErrBlocksBusy) {
		return host.ErrBlocksBusy.Error() + ": an earlier job is still on them"
	}
	return refusal.Error()
}

// probeDeadline is how long a host has to answer a probe.
const probeDeadline = 10 * time.Second

// Probe checks that an instance's host answers.
func Probe(ctx context.Context, p *plant.Plant, instance store.Instance) error {
	machine, err := p.Host(instance)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, min(probeDeadline, p.LostAfter))
	defer cancel()
	return machine.Probe(ctx)
}

// edit changes an instance, and tells the broker if it did.
func edit(ctx context.Context, p *plant.Plant, id string, change func(*store.Instance) (event string, changed bool)) (store.Instance, error) {
	changed := false
	instance, err := p.Store.EditInstance(ctx, id, func(i *store.Instance) (event string, _ error) {
		if event, changed = change(i); !changed {
			return "", store.ErrUnchanged
		}
		return event, nil
	})
	if err != nil || !changed {
		return instance, err
	}
	return instance, p.Workflows.Announce(ctx, instance)
}
