package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/berth-run/berth/activities/backend"
)

var _ backend.Attacher = (*Backend)(nil)

// AttachVolume takes the first device name that AWS accepts. Asking is surer than reading which are
// free, since an image may reserve some and two volumes may be attached at once.
func (b *Backend) AttachVolume(ctx context.Context, request backend.AttachRequest) (err error) {
	r := b.region(request.Volume.Region)
	for letter := 'f'; letter <= 'z'; letter++ {
		input := &ec2.AttachVolumeInput{VolumeId: &request.Volume.ID, InstanceId: &request.MachineID, Device: new("/dev/sd" + string(letter))}
		if _, err = r.ec2.AttachVolume(ctx, input); !deviceTaken(err) {
			break
		}
	}
	switch errorCode(err) {
	case volumeInUse: // perhaps by this machine, which GetVolume will tell
		return nil
	case incorrectState, "IncorrectInstanceState", instanceNotFound:
		return b.notRunning(ctx, request, b.classify(err))
	}
	return b.classify(err)
}

func deviceTaken(err error) bool {
	return errorCode(err) == "InvalidParameterValue" && strings.Contains(err.Error(), "is already in use")
}

// notRunning tells a machine that has ended from one that has yet to start, which AWS refuses in the same words.
func (b *Backend) notRunning(ctx context.Context, request backend.AttachRequest, refusal error) error {
	machine, err := b.Get(ctx, backend.Ref{ID: request.MachineID, Region: request.Volume.Region})
	if err == nil && machine.Name != "" && machine.State != backend.Booting && machine.State != backend.Running {
		return backend.Errorf(backend.Invalid, "%w", refusal)
	}
	return backend.Errorf(backend.Unavailable, "%w", refusal)
}

// DetachVolume names the instance, so that AWS leaves any other's attachment alone.
func (b *Backend) DetachVolume(ctx context.Context, request backend.DetachRequest) error {
	_, err := b.region(request.Volume.Region).ec2.DetachVolume(ctx,
		&ec2.DetachVolumeInput{VolumeId: &request.Volume.ID, InstanceId: &request.MachineID, Force: &request.Force})
	if slices.Contains([]string{incorrectState, "InvalidAttachment.NotFound", volumeNotFound, instanceNotFound}, errorCode(err)) {
		return nil
	}
	return b.classify(err)
}
