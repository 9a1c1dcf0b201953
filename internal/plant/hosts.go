package plant

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
)

// Host returns an instance's machine, without connecting to it.
func (p *Plant) Host(instance store.Instance) (*host.Host, error) {
	target, err := p.Store.Target(instance)
	if err != nil {
		return nil, err
	}
	if target.LocalDir != "" {
		target.LocalDir = p.LocalDir // the data folder may have moved
	}
	return p.Hosts.Host(target), nil
}

// HostByID is Host for an instance that has not been read yet.
func (p *Plant) HostByID(ctx context.Context, instanceID string) (*host.Host, error) {
	instance, err := p.Store.Instance(ctx, instanceID)
	if err != nil {
		return nil, err
	}
	return p.Host(instance)
}

// Suspect takes a host out of service until its workflow has cleared it, and tells the broker.
func (p *Plant) Suspect(ctx context.Context, instanceID, why string) (store.Instance, error) {
	instance, err := p.Store.SuspectInstance(ctx, instanceID, why)
	if err != nil {
		return instance, err
	}
	return instance, p.Courier.Announce(ctx, instance)
}

// probeDeadline is how long a host has to answer a probe.
const probeDeadline = 10 * time.Second

// Probe checks that an instance's host answers.
func (p *Plant) Probe(ctx context.Context, instance store.Instance) error {
	machine, err := p.Host(instance)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, min(probeDeadline, p.LostAfter))
	defer cancel()
	return machine.Probe(ctx)
}
