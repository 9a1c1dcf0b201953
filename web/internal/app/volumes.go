package app

import (
	"cmp"
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/readmodel"
)

// Volumes lists the project's volumes.
func (p *Project) Volumes(ctx context.Context) ([]api.Volume, error) {
	return readmodel.Volumes(ctx, p.store, p.name)
}

// Volume returns one volume.
func (p *Project) Volume(ctx context.Context, name string) (api.Volume, error) {
	row, err := p.findVolume(ctx, name)
	if err != nil {
		return api.Volume{}, err
	}
	return readmodel.Volume(ctx, p.store, row)
}

func (p *Project) findVolume(ctx context.Context, name string) (store.Volume, error) {
	if err := checkText(name); err != nil {
		return store.Volume{}, err
	}
	return p.store.FindVolume(ctx, p.name, name)
}

// ApplyVolume creates or registers a volume, and does not wait for its provider. It is for admins, since volume_id
// opens any disk of the account.
func (p *Project) ApplyVolume(ctx context.Context, config spec.Config) (api.Volume, error) {
	if err := cmp.Or(p.Need(api.RoleAdmin, "apply volumes"), checkType(config, spec.TypeVolume)); err != nil {
		return api.Volume{}, err
	}
	err := p.control.ApplyVolume(ctx, p.name, p.actor(), config.Volume)
	if err := p.recorded(ctx, err, "volume.apply", config.Volume.Name, config.Volume.VolumeID); err != nil {
		return api.Volume{}, err
	}
	return p.Volume(ctx, config.Volume.Name)
}

// DeleteVolume destroys a volume that Berth made, or forgets another. An id, unless empty, must be the volume's: so
// whoever has confirmed the deletion of one does not delete a later one of its name.
func (p *Project) DeleteVolume(ctx context.Context, name, id string) error {
	if err := p.Need(api.RoleAdmin, "delete volumes"); err != nil {
		return err
	}
	row, err := p.findVolume(ctx, name)
	if err != nil {
		return err
	}
	if cmp.Or(id, row.ID) != row.ID {
		return refusal.New(refusal.Conflict, "volume %s is no longer the one that you saw: look at it again", name)
	}
	return p.recorded(ctx, p.control.DeleteVolume(ctx, row, p.actor()), "volume.delete", name, row.ProviderID)
}
