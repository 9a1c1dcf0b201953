package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/placement/fit"
)

const (
	volumeNotFound = "InvalidVolume.NotFound"
	// maxVolumeGB is gp3's.
	maxVolumeGB = 65536
)

// ValidateVolume refuses a volume that AWS would not make, or that no machine of this backend could use.
func (b *Backend) ValidateVolume(request backend.VolumeRequest) error {
	switch {
	case !slices.Contains(b.options.Regions, request.Region):
		return backend.Errorf(backend.Invalid, "region %q is not among the backend's: %s", request.Region, strings.Join(b.options.Regions, ", "))
	case request.Zone != "" && !strings.HasPrefix(request.Zone, request.Region):
		return backend.Errorf(backend.Invalid, "zone %q is not in %s", request.Zone, request.Region)
	case request.SizeGB < 0, request.SizeGB > maxVolumeGB:
		return backend.Errorf(backend.Invalid, "an EBS volume has 1 to %d GB, not %d", maxVolumeGB, request.SizeGB)
	}
	return nil
}

// CreateVolume makes a gp3 volume. Its name is its client token, so that AWS makes one however often it is asked.
func (b *Backend) CreateVolume(ctx context.Context, request backend.VolumeRequest) (backend.Volume, error) {
	if err := b.ValidateVolume(request); err != nil {
		return backend.Volume{}, err
	}
	r := b.region(request.Region)
	zone, err := r.volumeZone(ctx, b.options.Settings, request.Zone, request.Zones)
	if err = b.classify(err); backend.KindOf(err) == backend.Transient { // nothing has been made
		err = backend.Errorf(backend.Unavailable, "choose a zone: %w", err)
	}
	if err != nil {
		return backend.Volume{}, err
	}
	input := &ec2.CreateVolumeInput{
		ClientToken: &request.Name, AvailabilityZone: &zone, Size: sdk.Int32(int32(request.SizeGB)), VolumeType: types.VolumeTypeGp3,
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeVolume, Tags: tagsOf(request.Tags, map[string]string{nameTag: request.Name})}},
	}
	return replay(ctx, b, func() (backend.Volume, error) {
		made, err := r.ec2.CreateVolume(ctx, input, noRetries)
		if err != nil {
			return backend.Volume{}, b.classify(err)
		}
		if made.VolumeId == nil {
			return backend.Volume{}, backend.Errorf(backend.Transient, "the reply to a create names no volume")
		}
		return r.volumeOf(types.Volume{VolumeId: made.VolumeId, AvailabilityZone: &zone, Size: input.Size, State: made.State, Tags: input.TagSpecifications[0].Tags}), nil
	})
}

// volumeZone is a zone in which Berth can launch: the wanted one, or else the allowed one that sells the most types with GPUs.
func (r *region) volumeZone(ctx context.Context, settings Settings, wanted string, allowed []string) (string, error) {
	vpc, err := r.vpc(ctx, settings)
	if err != nil {
		return "", err
	}
	subnets, err := r.subnets(ctx, vpc, settings)
	maps.DeleteFunc(subnets, func(zone, _ string) bool { return !fit.Allows(allowed, zone) })
	switch {
	case err != nil:
		return "", err
	case subnets[wanted] != "":
		return wanted, nil
	case wanted != "", len(subnets) == 0:
		return "", backend.Errorf(backend.Invalid, "the VPC has no subnet that Berth can reach in %s, so no machine could use a volume there", cmp.Or(wanted, strings.Join(allowed, ", "), r.name))
	}
	gpuTypes := map[string]int{}
	err = r.eachOffering(ctx, func(instanceType, zone string) {
		if strings.HasPrefix(instanceType, "g") || strings.HasPrefix(instanceType, "p") {
			gpuTypes[zone]++
		}
	})
	return slices.MaxFunc(slices.Sorted(maps.Keys(subnets)), func(a, b string) int { return cmp.Compare(gpuTypes[a], gpuTypes[b]) }), err
}

var (
	volumeStates = map[types.VolumeState]backend.VolumeState{
		types.VolumeStateAvailable: backend.VolumeReady, types.VolumeStateInUse: backend.VolumeReady, types.VolumeStateError: backend.VolumeFailed,
		types.VolumeStateDeleting: backend.VolumeDeleting, types.VolumeStateDeleted: backend.VolumeGone,
	}
	attachmentStates = map[types.VolumeAttachmentState]backend.AttachmentState{
		types.VolumeAttachmentStateAttaching: backend.Attaching, types.VolumeAttachmentStateAttached: backend.Attached,
	}
)

func (r *region) volumeOf(found types.Volume) backend.Volume {
	id := sdk.ToString(found.VolumeId)
	volume := backend.Volume{
		ID: id, Region: r.name, Zone: sdk.ToString(found.AvailabilityZone), State: cmp.Or(volumeStates[found.State], backend.VolumeCreating),
		SizeGB: int(sdk.ToInt32(found.Size)), Serial: strings.Replace(id, "-", "", 1), // as NVMe has it, which every type on offer uses
	}
	for _, tag := range found.Tags {
		if sdk.ToString(tag.Key) == nameTag {
			volume.Name = sdk.ToString(tag.Value)
		}
	}
	for _, a := range found.Attachments {
		if a.State != types.VolumeAttachmentStateDetached { // "busy" is a detach that the machine holds up
			volume.Attachments = append(volume.Attachments, backend.Attachment{
				MachineID: cmp.Or(sdk.ToString(a.InstanceId), sdk.ToString(a.AssociatedResource)), State: cmp.Or(attachmentStates[a.State], backend.Detaching),
			})
		}
	}
	return volume
}

func (r *region) describeVolumes(ctx context.Context, input *ec2.DescribeVolumesInput) ([]types.Volume, error) {
	var volumes []types.Volume
	for pages := ec2.NewDescribeVolumesPaginator(r.ec2, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		if page.Volumes == nil { // the SDK reads an empty or foreign body as an empty list
			return nil, backend.Errorf(backend.Transient, "the reply has no list of volumes")
		}
		volumes = append(volumes, page.Volumes...)
	}
	return volumes, nil
}

// GetVolume describes a volume, with the price of its size.
func (b *Backend) GetVolume(ctx context.Context, ref backend.Ref) (backend.Volume, error) {
	r := b.region(ref.Region)
	found, err := r.describeVolumes(ctx, &ec2.DescribeVolumesInput{VolumeIds: []string{ref.ID}})
	switch {
	case err != nil && errorCode(err) != volumeNotFound:
		return backend.Volume{}, b.classify(err)
	case len(found) == 0:
		return backend.Volume{ID: ref.ID, Region: ref.Region, State: backend.VolumeGone}, nil
	}
	volume := r.volumeOf(found[0])
	volume.Price = float64(volume.SizeGB) * b.storagePrice(ctx, r, found[0].VolumeType)
	return volume, nil
}

// ListVolumes searches as List does. It leaves out copies: one that is restored from a backup bears the tags of its original.
func (b *Backend) ListVolumes(ctx context.Context, selector backend.Filter) ([]backend.Volume, error) {
	return inRegions(b, b.regionsOf(selector), func(r *region) ([]backend.Volume, error) {
		found, err := r.describeVolumes(ctx, &ec2.DescribeVolumesInput{MaxResults: sdk.Int32(500), Filters: []types.Filter{named(selector)}})
		var volumes []backend.Volume
		for _, v := range found {
			if sdk.ToString(v.SnapshotId)+sdk.ToString(v.SourceVolumeId) == "" && v.State != types.VolumeStateDeleted {
				volumes = append(volumes, r.volumeOf(v))
			}
		}
		return volumes, err
	})
}

// DeleteVolume destroys a volume. AWS refuses while it is attached.
func (b *Backend) DeleteVolume(ctx context.Context, ref backend.Ref) error {
	_, err := b.region(ref.Region).ec2.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: &ref.ID})
	if errorCode(err) == volumeNotFound {
		return nil
	}
	return b.classify(err)
}
