package aws

import (
	"bufio"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// startMoto returns the URL of an independent implementation of AWS's wire format.
// The addresses of its instances belong to strangers: never dial them.
func startMoto(t *testing.T) string {
	cmd := exec.Command(testkit.Need(t, "moto_server", "moto, flask and flask-cors"), "-H", "127.0.0.1", "-p", "0")
	cmd.Env = append(cmd.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	log, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	lines, listening := bufio.NewScanner(log), regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	for lines.Scan() {
		if url := listening.FindString(lines.Text()); url != "" {
			go func() {
				for lines.Scan() { // a full pipe would stall it
					continue
				}
			}()
			return url
		}
	}
	t.Fatal("moto_server exited")
	return ""
}

func TestWireFormatAgainstMoto(t *testing.T) {
	b, err := New(Options{Endpoint: startMoto(t), AccessKey: "testing", SecretKey: "testing", Regions: []string{"us-east-1"}, Speed: 100})
	require.NoError(t, err)
	ctx, r := t.Context(), b.region("us-east-1")

	// moto has no price list, so the catalogue is read without one.
	catalogue, err := r.instanceTypes(ctx)
	require.NoError(t, err)
	require.NoError(t, r.addZones(ctx, catalogue))
	offer := catalogue["g6e.12xlarge"]
	assert.Equal(t, []any{4, "L40S", 48.0, 48, 384.0}, []any{offer.GPUCount, offer.GPUName, offer.GPUMemoryGB, offer.CPUs, offer.MemoryGB})
	assert.Equal(t, "arm", catalogue["m7g.large"].Arch)
	for _, unusable := range []string{"g6f.large", "p3.2xlarge", "g4ad.xlarge", "g4dn.metal"} {
		assert.NotContains(t, catalogue, unusable)
	}
	spot, err := r.spotOffers(ctx, map[string]backend.Offer{offer.InstanceType: offer})
	require.NoError(t, err)
	require.NotEmpty(t, spot)

	_, key := sshtest.NewKey()
	request := backend.CreateRequest{Name: "berth-1-a", Offer: spot[0], SSHPublicKey: key, Cluster: "gang", Tags: map[string]string{"team": "a&b", "Name": "mine"}}
	request.Offer.DiskGB, request.Offer.InstanceType = 250, "t3.large" // moto has no placement groups, which this type does without
	_, err = b.Create(ctx, request)
	require.ErrorContains(t, err, "name one in os_images")
	require.Equal(t, backend.Invalid, backend.KindOf(err))

	b.options.OSImages.NVIDIA = registerImage(t, r)
	created, err := b.Create(ctx, request)
	require.NoError(t, err)
	checkInstance(t, r, created.ID)

	t.Run("volumes", func(t *testing.T) { checkVolumes(t, b, created) })

	request.Name, request.Offer, request.Cluster = "berth-2-b", offer, "" // the security group exists by now
	_, err = b.Create(ctx, request)
	require.NoError(t, err)
	listed, err := b.List(ctx, backend.Filter{Prefix: "berth-1-"})
	require.NoError(t, err)
	require.Len(t, listed, 1)
	got := listed[0]
	assert.Equal(t, []string{created.ID, "berth-1-a", "running", spot[0].Zone, "admin"}, []string{got.ID, got.Name, string(got.State), got.Zone, got.SSHUser})

	for _, ref := range []backend.Ref{created.Ref(), created.Ref(), {ID: "i-0123456789abcdef0", Region: r.name}} {
		require.NoError(t, b.Delete(ctx, ref))
		got, err = b.Get(ctx, ref)
		require.NoError(t, err)
		assert.Equal(t, backend.Gone, got.State)
	}
	listed, err = b.List(ctx, backend.Filter{Name: "berth-1-a"})
	require.NoError(t, err)
	assert.Empty(t, listed)
}

func registerImage(t *testing.T, r *region) OSImage {
	base, err := r.ec2.DescribeImages(t.Context(), &ec2.DescribeImagesInput{Filters: []types.Filter{filter("architecture", "x86_64"), filter("root-device-type", "ebs")}})
	require.NoError(t, err)
	require.NotEmpty(t, base.Images)
	return OSImage{Name: sdk.ToString(base.Images[0].Name), Owner: sdk.ToString(base.Images[0].OwnerId), User: "admin"}
}

func checkInstance(t *testing.T, r *region, id string) {
	found, err := r.ec2.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	require.NoError(t, err)
	instance := found.Reservations[0].Instances[0]
	assert.Equal(t, "berth-1-a-"+*instance.Placement.AvailabilityZone, sdk.ToString(instance.ClientToken))
	assert.Equal(t, types.InstanceLifecycleTypeSpot, instance.InstanceLifecycle)
	assert.True(t, slices.ContainsFunc(instance.Tags, func(tag types.Tag) bool { return sdk.ToString(tag.Value) == "a&b" }))

	volumes, err := r.ec2.DescribeVolumes(t.Context(), &ec2.DescribeVolumesInput{VolumeIds: []string{*instance.BlockDeviceMappings[0].Ebs.VolumeId}})
	require.NoError(t, err)
	assert.EqualValues(t, 250, *volumes.Volumes[0].Size)

	groups, err := r.ec2.DescribeSecurityGroups(t.Context(), &ec2.DescribeSecurityGroupsInput{Filters: []types.Filter{filter("group-name", "berth-ssh", clusterName("gang"))}})
	require.NoError(t, err)
	require.Len(t, groups.SecurityGroups, 2)
	for _, group := range groups.SecurityGroups {
		require.Len(t, group.IpPermissions, 1)
		if rule := group.IpPermissions[0]; *group.GroupName == "berth-ssh" {
			assert.EqualValues(t, 22, *rule.ToPort)
		} else {
			assert.Equal(t, *group.GroupId, *rule.UserIdGroupPairs[0].GroupId)
		}
	}
}

func checkVolumes(t *testing.T, b *Backend, machine backend.Machine) {
	ctx := t.Context()
	create := func(name, zone string) backend.Ref {
		made, err := b.CreateVolume(ctx, backend.VolumeRequest{Name: name, Region: machine.Region, Zone: zone, SizeGB: 30, Tags: map[string]string{"Name": "mine"}})
		require.NoError(t, err)
		return made.Ref()
	}
	get := func(ref backend.Ref) backend.Volume {
		volume, err := b.GetVolume(ctx, ref)
		require.NoError(t, err)
		return volume
	}
	first, second, anywhere := create("berth-1-vol-a", machine.Zone), create("berth-1-vol-b", machine.Zone), create("berth-2-vol-c", "")
	assert.Equal(t, backend.Volume{
		ID: first.ID, Name: "berth-1-vol-a", Region: machine.Region, Zone: machine.Zone, State: backend.VolumeReady, SizeGB: 30, Serial: "vol" + first.ID[4:],
	}, get(first), "moto has no price list")
	assert.Regexp(t, `^us-east-1[a-f]$`, get(anywhere).Zone)
	listed, err := b.ListVolumes(ctx, backend.Filter{Prefix: "berth-1-vol-"})
	require.NoError(t, err)
	assert.ElementsMatch(t, []backend.Volume{get(first), get(second)}, listed)

	require.NoError(t, b.AttachVolume(ctx, backend.AttachRequest{Volume: first, MachineID: machine.ID}))
	assert.Equal(t, []backend.Attachment{{MachineID: machine.ID, State: backend.Attached}}, get(first).Attachments)
	require.Equal(t, backend.Unavailable, backend.KindOf(b.DeleteVolume(ctx, first)))
	for _, force := range []bool{false, true} {
		require.NoError(t, b.DetachVolume(ctx, backend.DetachRequest{Volume: first, MachineID: machine.ID, Force: force}))
		assert.Empty(t, get(first).Attachments)
	}
	for _, ref := range []backend.Ref{first, first, second} {
		require.NoError(t, b.DeleteVolume(ctx, ref))
		assert.Equal(t, backend.VolumeGone, get(ref).State)
	}
	listed, err = b.ListVolumes(ctx, backend.Filter{Name: "berth-1-vol-a"})
	require.NoError(t, err)
	assert.Empty(t, listed)
}
