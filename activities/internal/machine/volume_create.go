package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

func (w *volumeWork) create(ctx context.Context) error {
	found, billedSince, err := w.obtain(ctx)
	if err == nil {
		err = w.advance(ctx, func(v *store.Volume, _ []store.VolumeUser) string {
			v.Status, v.Message, v.AppliedAt, v.BilledAt = api.VolumeActive, "", store.Now(), store.At(billedSince)
			v.ProviderID, v.Zone, v.Serial, v.SizeGB, v.Price = found.ID, found.Zone, found.Serial, found.SizeGB, found.Price
			return fmt.Sprintf("is active: %s at %s, of %d GB", found.ID, v.Config.V.Backend, found.SizeGB)
		})
	}
	if !isFinal(err) && !errors.Is(err, store.ErrVolumeKnown) {
		return err
	}
	return w.advance(ctx, func(v *store.Volume, _ []store.VolumeUser) string {
		v.Failure = err.Error()
		return ""
	})
}

// obtain makes the volume or finds the existing one, which is not Berth's to put on the bill.
func (w *volumeWork) obtain(ctx context.Context) (found backend.Volume, billedSince time.Time, err error) {
	config := w.volume.Config.V
	if !w.volume.External() {
		request := backend.VolumeRequest{Zone: config.AvailabilityZone, SizeGB: config.NewSizeGB(), Tags: config.Tags}
		if found, err = w.Market.AcquireVolume(ctx, w.volumeRental(), request); err == nil {
			billedSince, err = w.volumeRental().BilledSince(ctx)
		}
		return found, billedSince, err
	}
	found, err = w.Market.Volume(ctx, w.ref(config.VolumeID))
	switch {
	case err != nil:
	case found.State == backend.VolumeGone:
		err = backend.Errorf(backend.Invalid, "%s has no volume %s in %s", config.Backend, config.VolumeID, config.Region)
	case found.State == backend.VolumeCreating:
		err = fmt.Errorf("%s is still making %s", config.Backend, config.VolumeID)
	case found.State != backend.VolumeReady:
		err = backend.Errorf(backend.Invalid, "%s reports %s as %s", config.Backend, config.VolumeID, found.State)
	case config.AvailabilityZone != "" && !strings.EqualFold(config.AvailabilityZone, found.Zone):
		err = backend.Errorf(backend.Invalid, "%s is not in %s: remove availability_zone", config.VolumeID, config.AvailabilityZone)
	default:
		place := backend.VolumeRequest{Region: config.Region, Zone: found.Zone}
		err = cmp.Or(w.Market.ValidateVolume(w.volume.Project, config.Backend, place), w.refuseOwn(ctx, found))
	}
	return found, billedSince, err
}

// refuseOwn keeps a volume that Berth made from being registered as well, even once it is being deleted.
func (w *volumeWork) refuseOwn(ctx context.Context, found backend.Volume) error {
	all, err := w.Store.AllVolumes(ctx)
	for _, v := range all {
		if !v.External() && v.ProviderName == found.Name && (v.ProviderID == "" || v.ProviderID == found.ID) {
			return store.ErrVolumeKnown
		}
	}
	return err
}
