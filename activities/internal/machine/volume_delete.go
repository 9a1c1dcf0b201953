package machine

import (
	"context"
	"fmt"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// destroy is the only way by which a volume's data is deleted.
func (w *volumeWork) destroy(ctx context.Context) error {
	if w.volume.External() {
		return nil
	}
	return w.Market.ReleaseVolume(ctx, w.volumeRental())
}

// abandon deletes whatever a create that failed has left. No job has had it.
func (w *volumeWork) abandon(ctx context.Context) error {
	if err := w.destroy(ctx); err != nil {
		return fmt.Errorf("%w, after: %s", err, w.volume.Failure)
	}
	return w.advance(ctx, func(v *store.Volume, _ []store.VolumeUser) string {
		v.Status, v.Message = api.VolumeFailed, v.Failure
		return "could not be had: " + v.Failure
	})
}

func (w *volumeWork) delete(ctx context.Context) error {
	if err := w.returnContainers(ctx); err != nil {
		return err
	}
	if err := w.destroy(ctx); err != nil {
		return err
	}
	return w.advance(ctx, func(v *store.Volume, _ []store.VolumeUser) string {
		if v.Status, v.Message, v.DeletedAt = api.VolumeDeleted, "", store.Now(); v.External() {
			return "was forgotten, and is left as it is at " + v.Config.V.Backend
		}
		return "was deleted"
	})
}

// returnContainers gives back the machines that were rented with the volume, and waits until they are gone.
// Only runs that mount it can use them, and none of those is active.
func (w *volumeWork) returnContainers(ctx context.Context) error {
	instances, err := w.Store.Instances(ctx, w.volume.Project)
	if err != nil {
		return err
	}
	var left []string
	for _, instance := range instances {
		if !instance.Rented() || instance.Rental.V.Host.Volume.ID != w.volume.ID {
			continue
		}
		if left = append(left, instance.Name); instance.Leaving() || instance.Collecting {
			continue
		}
		instance, err = w.edit(ctx, instance, func(i *store.Instance) (string, error) {
			i.Status, i.Message = api.InstanceTerminating, store.GivenBack+"its volume is being deleted"
			return i.Message, nil
		})
		if err == nil {
			err = w.Workflows.ToInstance(ctx, instance, wire.Refresh)
		}
		if err != nil {
			return err
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("it is still mounted on %s, which is being given back", strings.Join(left, ", "))
	}
	return nil
}
