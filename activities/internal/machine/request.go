package machine

import (
	"context"
	"fmt"
	"maps"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/cloud/boot"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func (a Activities) createRequest(ctx context.Context, instance store.Instance) (cloud.Request, error) {
	order, identity := instance.Rental.V, a.Store.Identity()
	var request cloud.Request
	request.Offer, request.SSHPublicKey, request.Tags = offers.OfferOf(order.Quote), identity.SSHPublicKey, map[string]string{}
	row, err := a.Store.Fleet(ctx, instance.Project, instance.Fleet)
	if err != nil {
		return request, err
	}
	fleet, err := a.Store.FleetConfig(row)
	if err != nil {
		return request, err
	}
	run, err := a.runFor(ctx, order.Rental)
	if err != nil {
		return request, err
	}
	maps.Copy(request.Tags, fleet.Tags)
	maps.Copy(request.Tags, run.Tags)
	if fleet.Placement == spec.PlacementCluster {
		request.Cluster = identity.ID + "/" + instance.Project + "/" + instance.Fleet
	}
	if !order.Host.Container {
		return request, nil
	}
	if request.Volumes, err = a.networkMounts(ctx, order.Host.Volume); err != nil {
		return request, err
	}
	rules := placement.FleetOf(fleet)
	setup, err := launch.On(placement.ShapeOf(run, false), &order.Host, &rules)
	if err != nil {
		return request, unfit{err}
	}
	request.Image = a.Images.For(setup.Mode, run, fleet)
	request.Login, err = a.registryLogin(ctx, order.RunID, run, fleet)
	return request, err
}

// runFor returns the configuration that a machine is rented for. A fleet's own machines get an empty one.
func (a Activities) runFor(ctx context.Context, order wire.Rental) (*spec.Run, error) {
	if order.RunID == "" {
		return &spec.Run{Type: spec.TypeTask}, nil
	}
	revision, err := a.Store.LatestRevision(ctx, order.RunID)
	for err == nil && revision.Number > 1 && placement.ShapeOf(revision.Config, false).Runtime != order.Runtime {
		revision, err = a.Store.Revision(ctx, order.RunID, revision.Number-1)
	}
	return revision.Config, err
}

// registryLogin is the one that the run's job would use, with its owner's personal secrets.
func (a Activities) registryLogin(ctx context.Context, runID string, config *spec.Run, fleet *spec.Fleet) (*boot.Login, error) {
	if config.RegistryAuth == nil {
		return nil, nil
	}
	run, err := a.Store.Run(ctx, runID)
	if err != nil {
		return nil, err
	}
	auth, err := a.Store.RegistryLogin(ctx, run, config, fleet.Env)
	if refusal.KindOf(err) != 0 {
		return nil, unfit{err}
	} else if err != nil {
		return nil, err
	}
	return &boot.Login{Username: auth.Username, Password: auth.Password}, nil
}

// networkMounts is what a container is to be created with.
func (a Activities) networkMounts(ctx context.Context, mount placement.NetworkMount) ([]backend.Mount, error) {
	if mount.ID == "" {
		return nil, nil
	}
	volume, err := a.Store.Volume(ctx, mount.ID)
	if err == nil && volume.Status != api.VolumeActive {
		err = unfit{fmt.Errorf("volume %s is %s", volume.Name, volume.Status)}
	}
	return []backend.Mount{{VolumeID: volume.ProviderID, Path: mount.Path}}, err
}
