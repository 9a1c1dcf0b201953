package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth-run/berth/activities/backend"
)

// ErrVolumeInUse is returned, as backend.Unavailable, for a disk that another machine holds.
var ErrVolumeInUse = errors.New("attached to another machine")

func (m *Market) attacher(ref VolumeRef) (*provider, backend.Attacher, error) {
	p, client, err := m.volumes(ref.Project, ref.Backend)
	if err != nil {
		return nil, nil, err
	}
	attacher, ok := client.(backend.Attacher)
	if !ok {
		return nil, nil, backend.Errorf(backend.Invalid, "the volumes of %s are given to a machine when it is created", p.name)
	}
	return p, attacher, nil
}

// attachmentTo is empty if that machine has no hold on the disk.
func attachmentTo(volume backend.Volume, machineID string) backend.AttachmentState {
	if i := slices.IndexFunc(volume.Attachments, func(a backend.Attachment) bool { return a.MachineID == machineID }); i >= 0 {
		return volume.Attachments[i].State
	}
	return ""
}

// AttachVolume returns a disk once its provider says that the machine has it. It never takes it from another machine.
// After backend.Transient or backend.Unavailable, call it again. Whatever it returns, DetachVolume or the machine's end must follow.
func (m *Market) AttachVolume(ctx context.Context, ref VolumeRef, machineID string) (backend.Volume, error) {
	p, client, err := m.attacher(ref)
	if err != nil {
		return backend.Volume{}, err
	}
	for round := 0; ; round++ {
		volume, err := call(ctx, p, client.GetVolume, ref.Ref)
		switch state := attachmentTo(volume, machineID); {
		case err != nil:
			return volume, err
		case volume.State != backend.VolumeReady && volume.State != backend.VolumeCreating:
			return volume, backend.Errorf(backend.Invalid, "%s: volume %s is %s", p.name, ref.ID, volume.State)
		case state == backend.Attached:
			return volume, nil
		case state != "", volume.State == backend.VolumeCreating: // on its way
		case len(volume.Attachments) > 0:
			return volume, backend.Errorf(backend.Unavailable, "%s: volume %s is %w, %s", p.name, ref.ID, ErrVolumeInUse, volume.Attachments[0].MachineID)
		default:
			if err := do(ctx, p, client.AttachVolume, backend.AttachRequest{Volume: ref.Ref, MachineID: machineID}); err != nil {
				return volume, err
			}
		}
		if err := p.pause(ctx, round); err != nil {
			return volume, fmt.Errorf("wait for %s to attach volume %s: %w", p.name, ref.ID, err)
		}
	}
}

// DetachVolume returns nil once the provider says that the machine has no hold on the disk. Unmount it first.
// From forceAt on, unless that is zero, it no longer waits for the machine to let go. After any error, call it again.
func (m *Market) DetachVolume(ctx context.Context, ref VolumeRef, machineID string, forceAt time.Time) error {
	p, client, err := m.attacher(ref)
	if err != nil {
		return err
	}
	for round := 0; ; round++ {
		volume, err := call(ctx, p, client.GetVolume, ref.Ref)
		state := attachmentTo(volume, machineID)
		switch {
		case err != nil, state == "" && round > 0:
			return err
		case state == "": // an attach that was sent a moment ago may not show yet
			return do(ctx, p, client.DetachVolume, backend.DetachRequest{Volume: ref.Ref, MachineID: machineID})
		}
		// However late it is, the machine is asked before it is forced.
		force := state == backend.Detaching && !forceAt.IsZero() && !time.Now().Before(forceAt)
		if state != backend.Detaching || force {
			if err := do(ctx, p, client.DetachVolume, backend.DetachRequest{Volume: ref.Ref, MachineID: machineID, Force: force}); err != nil {
				return err
			}
		}
		if err := p.pause(ctx, round); err != nil {
			return fmt.Errorf("wait for %s to detach volume %s: %w", p.name, ref.ID, err)
		}
	}
}
