package cloud

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/placement/fit"
)

// VolumeKind is how a backend's volumes reach its machines.
type VolumeKind string

// The kinds of volume.
const (
	// Disk is attached to one running machine of its zone at a time. Berth formats and mounts it.
	Disk VolumeKind = "disk"
	// Network is mounted by the provider in any number of machines of its region, as they are created.
	Network VolumeKind = "network"
)

// VolumeKind says what volumes a backend has, or as backend.Invalid that it has none. It makes no request.
func (m *Market) VolumeKind(project, name string) (VolumeKind, error) {
	p, _, err := m.volumes(project, name)
	if err != nil {
		return "", err
	}
	return p.volumeKind(), nil
}

// volumeKind is empty for a backend without volumes.
func (p *provider) volumeKind() VolumeKind {
	switch p.client.(type) {
	case backend.Attacher:
		return Disk
	case backend.Volumes:
		return Network
	}
	return ""
}

// volumeValidator is a backend that knows its provider's rules for volumes.
type volumeValidator interface {
	ValidateVolume(request backend.VolumeRequest) error
}

// ValidateVolume refuses, as backend.Invalid, a region, zone or size that the backend does not serve.
// It makes no request. The size is zero for a volume that exists.
func (m *Market) ValidateVolume(project, name string, request backend.VolumeRequest) error {
	p, client, err := m.volumes(project, name)
	if err != nil {
		return err
	}
	if regions := p.config.Regions; !fit.Allows(regions, request.Region) {
		return backend.Errorf(backend.Invalid, "%s: region %q is not among the backend's: %s", name, request.Region, strings.Join(regions, ", "))
	}
	inRegion := func(zone string) bool { return strings.HasPrefix(strings.ToLower(zone), request.Region) }
	switch zones := p.config.AvailabilityZones; {
	case len(zones) == 0, p.volumeKind() != Disk:
	case request.Zone != "" && !fit.Allows(zones, request.Zone):
		return backend.Errorf(backend.Invalid, "%s: zone %q is not among the backend's: %s", name, request.Zone, strings.Join(zones, ", "))
	case !slices.ContainsFunc(zones, inRegion):
		return backend.Errorf(backend.Invalid, "%s: none of the backend's availability_zones is in %s, so no machine could use a volume there", name, request.Region)
	}
	if validator, ok := client.(volumeValidator); ok {
		if err := validator.ValidateVolume(request); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (m *Market) volumes(project, name string) (*provider, backend.Volumes, error) {
	p, err := m.provider(project, name)
	if err != nil {
		return nil, nil, err
	}
	client, ok := p.client.(backend.Volumes)
	if !ok {
		return nil, nil, backend.Errorf(backend.Invalid, "backend %s has no volumes; aws and runpod do", name)
	}
	return p, client, nil
}

// AcquireVolume returns the rental's volume once it is ready, creating it if it does not exist. It makes the
// promises of Acquire, and the rental must end with ReleaseVolume. The request's Name and Region are taken from the rental, and its Zones from the backend.
func (m *Market) AcquireVolume(ctx context.Context, rental Rental, request backend.VolumeRequest) (backend.Volume, error) {
	p, client, err := m.volumes(rental.Project, rental.Backend)
	if err != nil {
		return backend.Volume{}, err
	}
	state, _, err := rental.load(ctx)
	if err != nil {
		return backend.Volume{}, err
	}
	request.Name, request.Region, request.Zones = rental.Name, rental.Region, p.config.AvailabilityZones
	steps := p.volumeSteps(volumesAsMachines{client: client, request: request, only: state.onlyID()})
	create := Request{CreateRequest: backend.CreateRequest{Name: rental.Name, Offer: backend.Offer{Region: rental.Region}, Tags: request.Tags}}
	for round := 0; ; round++ {
		made, err := steps.acquireStep(ctx, rental, create)
		if err != nil {
			return backend.Volume{}, err
		}
		if made != nil && made.State != backend.Booting {
			volume, err := call(ctx, p, client.GetVolume, made.Ref())
			switch {
			case err != nil:
				return volume, err
			case volume.State == backend.VolumeReady:
				return volume, rental.deliver(ctx)
			case made.State != backend.Running:
				return volume, backend.Errorf(backend.Invalid, "%s: volume %s is %s", p.name, made.ID, volume.State)
			}
		}
		if err := p.pause(ctx, round); err != nil {
			return backend.Volume{}, fmt.Errorf("wait for %s to make volume %s: %w", p.name, rental.Name, err)
		}
	}
}

func (r Rental) deliver(ctx context.Context) error {
	state, err := r.update(ctx, func(s *progress) { s.Delivered = !s.Released || s.Delivered })
	if err == nil && state.Released {
		return backend.Errorf(backend.Invalid, "%s: %w", r.Name, ErrReleased)
	}
	return err
}

// ReleaseVolume destroys the rental's volume with its data, and forbids creating one. It returns nil only once the
// provider confirms that it is gone. After any error, as while a machine holds it, it may still be billed: call it again.
func (m *Market) ReleaseVolume(ctx context.Context, rental Rental) error {
	state, err := rental.update(ctx, func(s *progress) { s.Released = true })
	if err != nil || state.Sends == 0 {
		return err
	}
	p, client, err := m.volumes(rental.Project, rental.Backend)
	if err != nil {
		return fmt.Errorf("%s may still be billed: %w", rental.Name, err)
	}
	return p.volumeSteps(volumesAsMachines{client: client, only: state.onlyID()}).release(ctx, rental)
}

// VolumeRef addresses a volume that exists, whoever made it.
type VolumeRef struct {
	Project string
	Backend string
	backend.Ref
}

// Volume describes a volume. One that the provider does not know is backend.VolumeGone.
func (m *Market) Volume(ctx context.Context, ref VolumeRef) (backend.Volume, error) {
	p, client, err := m.volumes(ref.Project, ref.Backend)
	if err != nil {
		return backend.Volume{}, err
	}
	return call(ctx, p, client.GetVolume, ref.Ref)
}
