package cloud_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
)

// attachedDisk returns a rig whose volume a machine holds, and that machine's ID.
func attachedDisk(t *testing.T, options cloudtest.Options) (*volumeRig, string) {
	r := newVolumeRig(t, cloud.AWS, options)
	require.NoError(t, r.create())
	return r, r.use()
}

func TestADiskIsNeverTakenFromAnotherMachine(t *testing.T) {
	r, holder := attachedDisk(t, cloudtest.Options{})
	other := r.Plant("other")
	err := r.attachTo(other)
	require.ErrorIs(t, err, cloud.ErrVolumeInUse)
	require.ErrorContains(t, err, holder)
	require.NoError(t, r.market.DetachVolume(r.ctx, r.ref(), other, time.Now()))
	assert.Equal(t, []string{holder}, r.holders())

	r.Reclaim(holder)
	require.NoError(t, r.market.DetachVolume(r.ctx, r.ref(), holder, time.Now()))
	require.NoError(t, r.attachTo(other))
	assert.Equal(t, []string{other}, r.holders())
}

func TestDisksOfOneMachineGetDevicesOfTheirOwn(t *testing.T) {
	r, id := attachedDisk(t, cloudtest.Options{})
	for range 2 {
		r.volume.ID = r.PlantVolume(cloudtest.Volume{})
		require.NoError(t, r.attachTo(id))
		assert.Equal(t, []string{id}, r.holders())
	}
}

func TestADetachIsForcedOnlyOnceAskingHasFailedAndItsTimeHasCome(t *testing.T) {
	r, id := attachedDisk(t, cloudtest.Options{})
	require.NoError(t, r.market.DetachVolume(r.ctx, r.ref(), id, time.Now().Add(-time.Hour)))
	assert.Zero(t, r.Volumes()[0].Forced)

	require.NoError(t, r.attachTo(id))
	r.SetBusy(r.volume.ID, true)
	for _, forceAt := range []time.Time{{}, time.Now().Add(time.Hour)} {
		ctx, stop := context.WithCancel(r.ctx)
		looks, detached := r.Calls(cloudtest.GetVolume), make(chan error)
		go func() { detached <- r.market.DetachVolume(ctx, r.ref(), id, forceAt) }()
		require.Eventually(t, func() bool { return r.Calls(cloudtest.GetVolume) > looks+3 }, patience, time.Millisecond)
		stop()
		require.Error(t, <-detached)
		assert.Equal(t, []string{id}, r.holders())
	}
	require.NoError(t, r.market.DetachVolume(r.ctx, r.ref(), id, time.Now()))
	assert.Empty(t, r.holders())
	assert.Equal(t, 1, r.Volumes()[0].Forced)
}

func TestAnAttachThatDoesNotShowYetIsUndone(t *testing.T) {
	r := newVolumeRig(t, cloud.AWS, cloudtest.Options{HiddenFor: time.Hour})
	r.volume = backend.Volume{ID: r.PlantVolume(cloudtest.Volume{}), Region: r.Region()}
	id, attached := r.Plant("machine"), make(chan error)
	ctx, stop := context.WithCancel(r.ctx)
	go func() {
		_, err := r.market.AttachVolume(ctx, r.ref(), id)
		attached <- err
	}()
	require.Eventually(t, func() bool { return len(r.Volumes()[0].Machines) > 0 }, patience, time.Millisecond)
	stop()
	require.Error(t, <-attached)
	require.NoError(t, r.market.DetachVolume(r.ctx, r.ref(), id, time.Time{}))
	assert.Empty(t, r.holders())
}

func TestAnAttachWaitsOnlyForWhatMayYetWork(t *testing.T) {
	r := newVolumeRig(t, cloud.AWS, cloudtest.Options{BootTime: time.Hour})
	require.NoError(t, r.create())
	id := r.mustAcquire().ID
	assert.Equal(t, backend.Unavailable, backend.KindOf(r.attachTo(id)), "it boots")
	r.Reclaim(id)
	assert.Equal(t, backend.Invalid, backend.KindOf(r.attachTo(id)), "it has ended")

	r.volume.ID = r.PlantVolume(cloudtest.Volume{Zone: "us-east-1b"})
	err := r.attachTo(r.Plant("machine"))
	require.ErrorContains(t, err, "not in the same availability zone")
	assert.Equal(t, backend.Invalid, backend.KindOf(err))
}

func TestADiskIsMadeWhereMostGPUsAreSold(t *testing.T) {
	r := newVolumeRig(t, cloud.AWS, cloudtest.Options{Offers: []cloudtest.Offer{{Number: 1, GPUs: 1, Price: 1, Family: "p5", NotSoldIn: "us-east-1a"}}})
	require.NoError(t, r.create())
	assert.Equal(t, "us-east-1b", r.volume.Zone)
}

func TestADiskIsMadeOnlyWhereItsBackendMayRent(t *testing.T) {
	r := newVolumeRig(t, cloud.AWS, cloudtest.Options{})
	confine := func(zones ...string) {
		config := r.Config()
		config.AvailabilityZones = zones
		r.market = marketOf(t, config)
	}
	validate := func(zone string) error {
		return r.market.ValidateVolume(project, "aws", backend.VolumeRequest{Region: r.Region(), Zone: zone, SizeGB: 1})
	}
	confine("eu-west-1a")
	assert.ErrorContains(t, validate(""), "none of the backend's availability_zones is in us-east-1")
	confine("eu-west-1a", "us-east-1b")
	assert.ErrorContains(t, validate("us-east-1a"), `zone "us-east-1a" is not among the backend's: eu-west-1a, us-east-1b`)
	require.NoError(t, validate("us-east-1b"))
	require.NoError(t, validate(""))
	require.NoError(t, r.create())
	assert.Equal(t, "us-east-1b", r.volume.Zone)
}

func TestADiskWorksWithoutThePriceList(t *testing.T) {
	r := newVolumeRig(t, cloud.AWS, cloudtest.Options{})
	r.volume = backend.Volume{ID: r.PlantVolume(cloudtest.Volume{}), Region: r.Region()}
	r.FailAlways(cloudtest.Offers, cloudtest.ServerError)
	require.NoError(t, r.attachTo(r.Plant("machine")))
	r.Heal()
	require.Eventually(t, func() bool {
		volume, err := r.market.Volume(r.ctx, r.ref())
		return err == nil && volume.Price > 0
	}, patience, 20*time.Millisecond)
}
