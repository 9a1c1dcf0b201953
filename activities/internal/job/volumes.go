package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const (
	// attachPatience outlasts the giving back of a machine that has the disk and does not answer.
	attachPatience = 30 * time.Minute
	// attachRereadEvery is how often a job that waits for a disk looks at its machine, and sees to it that the volume's workflow runs.
	attachRereadEvery = 2 * time.Second
	// devicePatience is how long an attached disk may take to show on its host.
	devicePatience = time.Minute
)

// mountVolumes has the job's named volumes brought to its host, and adds the disks to its container.
func (w *watch) mountVolumes(ctx context.Context, machine *host.Host) error {
	mounts := w.plan.config.NamedMounts()
	if len(mounts) == 0 {
		return nil
	}
	active, err := w.Store.ActiveVolumes(ctx, w.run.Project)
	if err != nil {
		return err
	}
	own := inventory.Host(w.instance).Host
	disks := make([]string, len(mounts))
	for i, mount := range mounts { // all are asked for first, so that they are attached side by side
		names := mount.Name.For(w.job.Rank)
		volume, found := active.Pick(names, own.Location())
		if !found || volume.Disk && w.plan.job.Container == nil || !volume.Disk && own.Volume.ID != volume.ID {
			return fmt.Errorf("%w: volume %s is not to be had on %s", host.ErrStartFailed, strings.Join(names, " or "), w.instance.Name)
		}
		if err := w.Store.UseVolume(ctx, volume.ID, w.job.ID); err != nil {
			return err
		}
		if volume.Disk {
			disks[i] = volume.ID
		}
	}
	for i, id := range disks {
		if id == "" {
			continue
		}
		dir, err := w.mountDisk(ctx, machine, id)
		if err != nil {
			return err
		}
		if container, mount := w.plan.job.Container, (host.Mount{HostPath: dir, Path: mounts[i].Path}); !slices.Contains(container.Mounts, mount) {
			container.Mounts = append(container.Mounts, mount)
		}
	}
	return nil
}

// mountDisk records each thing that it learns of the disk's content before it acts on it. So a format that was cut short
// is made again, and none is made once a job may have written.
func (w *watch) mountDisk(ctx context.Context, machine *host.Host, id string) (dir string, err error) {
	volume, err := w.awaitAttachment(ctx, machine, id)
	if err != nil {
		return "", err
	}
	defer func() {
		if errors.Is(err, host.ErrStartFailed) {
			err = fmt.Errorf("%w: volume %s could not be mounted: %s", host.ErrStartFailed, volume.Name, strings.TrimPrefix(err.Error(), host.ErrStartFailed.Error()+": "))
		}
	}()
	disk := host.Disk{Serial: volume.Serial, Patience: devicePatience}
	if volume.Content == store.ContentNew {
		blank, err := machine.DiskIsBlank(ctx, disk)
		if err != nil {
			return "", err
		}
		content := store.ContentUsed
		if blank {
			content = store.ContentBlank
		}
		if volume, err = w.noteContent(ctx, volume, content); err != nil {
			return "", err
		}
	}
	if dir, err = machine.MountDisk(ctx, disk, volume.Content == store.ContentBlank); err != nil {
		return "", err
	}
	_, err = w.noteContent(ctx, volume, store.ContentUsed)
	return dir, err
}

func (w *watch) noteContent(ctx context.Context, volume store.Volume, content store.Content) (store.Volume, error) {
	if volume.Content == store.ContentUsed {
		return volume, nil
	}
	return w.Store.EditVolume(ctx, volume.ID, func(v *store.Volume, _ []store.VolumeUser) (string, error) {
		if v.Content == store.ContentUsed {
			return "", store.ErrUnchanged
		}
		v.Content = content
		return "", nil
	})
}

// awaitAttachment returns the volume once it is attached to the job's machine. Its patience is kept here and nowhere
// durable, so berthd's own downtime does not count.
func (w *watch) awaitAttachment(ctx context.Context, machine *host.Host, id string) (store.Volume, error) {
	changed, unsubscribe := w.Store.Subscribe(store.VolumeTopic(id))
	defer unsubscribe()
	for began := time.Now(); ; {
		volume, err := w.Store.Volume(ctx, id)
		if err != nil || volume.Attachment == api.Attached && volume.InstanceID == w.instance.ID {
			return volume, err
		}
		refusal, err := w.attachRefusal(ctx, volume, time.Since(began))
		if err != nil {
			return volume, err
		}
		// A machine that has been lost is the cause of whatever the provider says, and the run may retry on that.
		if err := probe(ctx, machine); err != nil {
			return volume, err
		}
		if refusal != "" {
			return volume, fmt.Errorf("%w: volume %s could not be attached: %s", host.ErrStartFailed, volume.Name, refusal)
		}
		if err := w.Workflows.StartVolume(ctx, volume); err != nil {
			return volume, err
		}
		select {
		case <-changed:
		case <-time.After(attachRereadEvery):
		case <-ctx.Done():
			return volume, ctx.Err()
		}
	}
}

func probe(ctx context.Context, machine *host.Host) error {
	ctx, cancel := context.WithTimeout(ctx, hostDeadline)
	defer cancel()
	return machine.Probe(ctx)
}

// attachRefusal says why the job is to wait no longer, and is empty if it is.
func (w *watch) attachRefusal(ctx context.Context, volume store.Volume, waited time.Duration) (string, error) {
	switch {
	case volume.Status != api.VolumeActive:
		return "it is " + string(volume.Status), nil
	case waited > attachPatience:
		return "it did not come within " + spec.Duration(attachPatience).String() + ". " + cmp.Or(volume.Message, "Another job still has it"), nil
	}
	users, err := w.Store.VolumeUsers(ctx, volume.ID)
	if i := slices.IndexFunc(users, func(u store.VolumeUser) bool { return u.JobID == w.job.ID }); i >= 0 {
		return users[i].Refusal, err
	}
	return "", err
}
