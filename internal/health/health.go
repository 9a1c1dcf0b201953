// Package health finds out whether a host works, and takes one that does not out of service.
package health

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
)

// Suspect takes a host out of service until its workflow has cleared it, and tells the broker.
func Suspect(ctx context.Context, p *plant.Plant, instanceID, why string) (store.Instance, error) {
	instance, err := p.Store.SuspectInstance(ctx, instanceID, why)
	if err != nil {
		return instance, err
	}
	return instance, p.Workflows.Announce(ctx, instance)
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
