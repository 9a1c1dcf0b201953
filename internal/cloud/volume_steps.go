package cloud

import (
	"context"

	"github.com/berth-run/berth/activities/backend"
)

// volumeSteps returns a provider whose machines are volumes, so that both are made and deleted by the same journalled steps.
func (p *provider) volumeSteps(volumes volumesAsMachines) *provider {
	twin := *p
	twin.client, twin.noun = volumes, "volume"
	return &twin
}

type volumesAsMachines struct {
	client  backend.Volumes
	request backend.VolumeRequest
	// only, unless empty, hides the other volumes of that name, since what is listed may get deleted.
	only string
}

var statesAsMachine = map[backend.VolumeState]backend.State{
	backend.VolumeCreating: backend.Booting, backend.VolumeReady: backend.Running, backend.VolumeFailed: backend.Failed,
	backend.VolumeDeleting: backend.Deleting, backend.VolumeGone: backend.Gone,
}

func asMachine(volume backend.Volume) backend.Machine {
	return backend.Machine{ID: volume.ID, Name: volume.Name, Region: volume.Region, State: statesAsMachine[volume.State]}
}

func (volumesAsMachines) Offers(context.Context, backend.Query) ([]backend.Offer, error) {
	return nil, nil
}

func (v volumesAsMachines) Create(ctx context.Context, request backend.CreateRequest) (backend.Machine, error) {
	v.request.Tags = request.Tags
	volume, err := v.client.CreateVolume(ctx, v.request)
	return asMachine(volume), err
}

func (v volumesAsMachines) Get(ctx context.Context, ref backend.Ref) (backend.Machine, error) {
	volume, err := v.client.GetVolume(ctx, ref)
	return asMachine(volume), err
}

func (v volumesAsMachines) List(ctx context.Context, filter backend.Filter) ([]backend.Machine, error) {
	volumes, err := v.client.ListVolumes(ctx, filter)
	var machines []backend.Machine
	for _, volume := range volumes {
		if v.only == "" || v.only == volume.ID {
			machines = append(machines, asMachine(volume))
		}
	}
	return machines, err
}

func (v volumesAsMachines) Delete(ctx context.Context, ref backend.Ref) error {
	return v.client.DeleteVolume(ctx, ref)
}
