package aws

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"math"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/boot"
)

const (
	nameTag = "Name"
	// userTag remembers the image's login, which DescribeInstances does not tell.
	userTag = "berth:ssh-user"
)

// Create launches an instance in the offer's zone, or else the first that has one.
func (b *Backend) Create(ctx context.Context, request backend.CreateRequest) (backend.Machine, error) {
	machine, err := b.create(ctx, request)
	return machine, scoped(err, request.Offer)
}

// create moves on only from a zone that has certainly made nothing, since each has a client token of its own.
func (b *Backend) create(ctx context.Context, request backend.CreateRequest) (backend.Machine, error) {
	r := b.region(request.Offer.Region)
	launches, err := b.prepare(ctx, r, request)
	if err = b.classify(err); backend.KindOf(err) == backend.Transient { // nothing has been launched
		err = backend.Errorf(backend.Unavailable, "prepare the launch: %w", err)
	}
	if err != nil {
		return backend.Machine{}, err
	}
	err = backend.Errorf(backend.NoCapacity, "the VPC has no subnet that Berth can reach in %s", cmp.Or(request.Offer.Zone, r.name))
	for _, input := range launches {
		var instance types.Instance
		if instance, err = replay(ctx, b, func() (types.Instance, error) { return b.launch(ctx, r, input) }); err == nil {
			machine := b.machineOf(r, instance)
			machine.Name = request.Name
			return machine, nil
		}
		if backend.KindOf(err) != backend.NoCapacity {
			break
		}
	}
	return backend.Machine{}, err
}

// prepare makes what the machine depends on, and returns a request for each zone to try.
func (b *Backend) prepare(ctx context.Context, r *region, request backend.CreateRequest) ([]*ec2.RunInstancesInput, error) {
	offer := request.Offer
	key, err := boot.Key(request.SSHPublicKey)
	if err != nil {
		return nil, err
	}
	image, err := r.image(ctx, b.options.OSImages, offer)
	if err != nil {
		return nil, err
	}
	net, err := r.network(ctx, b.options.Settings, request.Cluster)
	if err != nil {
		return nil, err
	}
	zones := slices.Sorted(maps.Keys(net.subnets)) // one that does not sell the type answers Unsupported
	if offer.Zone != "" {
		zones = []string{offer.Zone}
	}
	var launches []*ec2.RunInstancesInput
	for _, zone := range zones {
		if net.subnets[zone] == "" {
			continue
		}
		input := b.launchInput(request, image, key)
		input.ClientToken = sdk.String(request.Name + "-" + zone) // even a launch that found no stock binds its token
		input.NetworkInterfaces = []types.InstanceNetworkInterfaceSpecification{{
			DeviceIndex: sdk.Int32(0), SubnetId: sdk.String(net.subnets[zone]), Groups: net.groups,
			AssociatePublicIpAddress: sdk.Bool(b.options.public()),
		}}
		if request.Cluster != "" && !strings.HasPrefix(offer.InstanceType, "t") { // burstable types cannot join one
			group, err := r.placementGroup(ctx, request.Cluster, zone)
			if err != nil {
				return nil, err
			}
			input.Placement = &types.Placement{GroupName: &group}
		}
		launches = append(launches, input)
	}
	return launches, nil
}

func (b *Backend) launchInput(request backend.CreateRequest, image bootImage, key string) *ec2.RunInstancesInput {
	tags := tagsOf(request.Tags, map[string]string{nameTag: request.Name, userTag: image.user})
	input := &ec2.RunInstancesInput{
		ImageId: &image.id, InstanceType: types.InstanceType(request.Offer.InstanceType),
		MinCount: sdk.Int32(1), MaxCount: sdk.Int32(1), InstanceInitiatedShutdownBehavior: types.ShutdownBehaviorTerminate,
		UserData:        sdk.String(base64.StdEncoding.EncodeToString([]byte(boot.CloudInit(image.user, key)))),
		MetadataOptions: &types.InstanceMetadataOptionsRequest{HttpTokens: types.HttpTokensStateRequired, HttpPutResponseHopLimit: sdk.Int32(2)},
		BlockDeviceMappings: []types.BlockDeviceMapping{{DeviceName: &image.rootDevice, Ebs: &types.EbsBlockDevice{
			VolumeSize: sdk.Int32(max(int32(math.Ceil(request.Offer.DiskGB)), image.sizeGB, minDiskGB)),
			VolumeType: types.VolumeTypeGp3, DeleteOnTermination: sdk.Bool(true),
		}}},
		TagSpecifications: []types.TagSpecification{
			{ResourceType: types.ResourceTypeInstance, Tags: tags}, {ResourceType: types.ResourceTypeVolume, Tags: tags},
		},
	}
	if profile := b.options.IAMInstanceProfile; profile != "" {
		input.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &profile}
	}
	if request.Offer.Spot {
		input.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot, SpotOptions: &types.SpotMarketOptions{
			SpotInstanceType: types.SpotInstanceTypeOneTime, InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
		}}
	}
	return input
}

// tagsOf is in a fixed order, as a replayed token demands. Users' tags cannot replace Berth's own.
func tagsOf(users, own map[string]string) []types.Tag {
	all := map[string]string{}
	maps.Copy(all, users)
	maps.Copy(all, own)
	var tags []types.Tag
	for _, key := range slices.Sorted(maps.Keys(all)) {
		tags = append(tags, types.Tag{Key: &key, Value: sdk.String(all[key])})
	}
	return tags
}

func (b *Backend) launch(ctx context.Context, r *region, input *ec2.RunInstancesInput) (types.Instance, error) {
	if err := r.launches.Wait(ctx); err != nil {
		return types.Instance{}, backend.Errorf(backend.Unavailable, "held back by the provider's rate limit: %w", err)
	}
	reply, err := r.ec2.RunInstances(ctx, input, noRetries)
	if err != nil {
		return types.Instance{}, b.classify(err)
	}
	if len(reply.Instances) == 0 {
		return types.Instance{}, backend.Errorf(backend.Transient, "the reply to a launch names no instance")
	}
	return reply.Instances[0], nil
}
