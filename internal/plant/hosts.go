package plant

import (
	"context"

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
