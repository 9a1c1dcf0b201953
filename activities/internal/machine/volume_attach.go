package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
)

const (
	// unmountDeadline lets a host write out a large cache. An unmount that takes longer carries on, and is waited for again.
	unmountDeadline = 2 * time.Minute
	// forceDetachAfter is how long a provider may take to detach a disk that its machine has unmounted.
	forceDetachAfter = 5 * time.Minute
)

func (w *volumeWork) beginAttach(ctx context.Context) error {
	return w.advance(ctx, func(v *store.Volume, users []store.VolumeUser) string {
		v.SetAttachment(api.Attaching, users[slices.IndexFunc(users, store.VolumeUser.Awaits)].InstanceID)
		return ""
	})
}

// machine returns the instance of the volume's attachment, and its ID at the provider.
func (w *volumeWork) machine(ctx context.Context) (store.Instance, string, error) {
	instance, err := w.Store.Instance(ctx, w.volume.InstanceID)
	if err != nil {
		return instance, "", err
	}
	id, err := w.rental(instance).MachineID(ctx)
	return instance, id, err
}

func (w *volumeWork) attach(ctx context.Context) error {
	instance, machineID, err := w.machine(ctx)
	if err != nil {
		return err
	}
	found, err := w.Market.AttachVolume(ctx, w.ref(w.volume.ProviderID), machineID)
	switch {
	case errors.Is(err, cloud.ErrVolumeInUse):
		return w.takeBack(ctx, found, err)
	case isFinal(err):
		return w.Store.RefuseAttachment(ctx, w.volume, err.Error())
	case err != nil:
		return err
	}
	return w.advance(ctx, func(v *store.Volume, _ []store.VolumeUser) string {
		v.SetAttachment(api.Attached, instance.ID)
		v.Price = cmp.Or(v.Price, found.Price)
		return "is attached to " + instance.Name
	})
}

// takeBack detaches a disk from another of the project's machines, where an attach that had been given up took effect
// late. It never takes one from a machine that is not Berth's.
func (w *volumeWork) takeBack(ctx context.Context, found backend.Volume, inUse error) error {
	instances, err := w.Store.Instances(ctx, w.volume.Project)
	if err != nil {
		return err
	}
	for _, instance := range instances {
		id, err := w.rental(instance).MachineID(ctx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(found.Attachments, func(a backend.Attachment) bool { return a.MachineID == id }) {
			return w.advance(ctx, func(v *store.Volume, _ []store.VolumeUser) string {
				v.SetAttachment(api.Detaching, instance.ID)
				return ""
			})
		}
	}
	return inUse
}

func (w *volumeWork) beginDetach(ctx context.Context) error {
	return w.advance(ctx, func(v *store.Volume, _ []store.VolumeUser) string {
		v.SetAttachment(api.Detaching, v.InstanceID)
		return ""
	})
}

// detach asks the provider only once the disk is unmounted or its machine is gone. So not even a forced detachment loses a write.
func (w *volumeWork) detach(ctx context.Context) error {
	instance, machineID, err := w.machine(ctx)
	if err != nil {
		return err
	}
	if instance.Status != api.InstanceTerminated {
		if err := w.unmount(ctx, instance, w.volume); err != nil {
			return fmt.Errorf("%s has yet to unmount it: %w", instance.Name, err)
		}
	}
	if w.forceAt.IsZero() {
		w.forceAt = time.Now().Add(forceDetachAfter)
	}
	if err := w.Market.DetachVolume(ctx, w.ref(w.volume.ProviderID), machineID, w.forceAt); err != nil {
		return err
	}
	return w.advance(ctx, func(v *store.Volume, _ []store.VolumeUser) string {
		v.SetAttachment("", "")
		return "is detached from " + instance.Name
	})
}

func (a Activities) unmount(ctx context.Context, instance store.Instance, v store.Volume) error {
	ctx, cancel := context.WithTimeout(ctx, unmountDeadline)
	defer cancel()
	machine, err := a.Host(instance)
	if err != nil {
		return err
	}
	return machine.UnmountDisk(ctx, host.Disk{Serial: v.Serial})
}

// unmountAll lets a machine that is about to be deleted write out its disks, if it answers.
func (a Activities) unmountAll(ctx context.Context, instance store.Instance) error {
	volumes, err := a.Store.Volumes(ctx, instance.Project)
	ctx, cancel := context.WithTimeout(ctx, unmountDeadline)
	defer cancel()
	for _, v := range volumes {
		if v.InstanceID != instance.ID || instance.Rental.V.Reclaimed {
			continue
		}
		if err := a.unmount(ctx, instance, v); err != nil {
			slog.Warn("a machine is deleted with a volume that it may not have unmounted", "instance", instance.Name, "volume", v.Name, "error", err)
		}
	}
	return err
}
