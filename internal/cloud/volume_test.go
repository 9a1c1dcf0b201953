package cloud_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
)

// volumeRig adds to a rig one volume that is ready to be made.
type volumeRig struct {
	*rig
	storage cloud.Rental
	volume  backend.Volume
}

var (
	hundredGB = backend.VolumeRequest{SizeGB: 100, Tags: map[string]string{"team": "vision"}}
	// sluggish makes every step take long enough to be seen half done.
	sluggish = cloudtest.Options{HiddenFor: 50 * time.Millisecond, VolumeTime: 70 * time.Millisecond, DeleteTime: 20 * time.Millisecond}
)

func newVolumeRig(t *testing.T, provider cloud.Type, options cloudtest.Options) *volumeRig {
	r := &volumeRig{rig: newRig(t, provider, options)}
	r.storage = r.rental
	r.storage.Name, r.storage.Journal = cloud.VolumeName(installation, "volume-1"), &cloud.MemoryJournal{}
	return r
}

// until repeats a step as an activity's retry policy would, whatever its error.
func (r *volumeRig) until(step func() error) {
	r.t.Helper()
	for err := step(); err != nil; err = step() {
		require.NoError(r.t, r.ctx.Err(), "last error: %v", err)
	}
}

func (r *volumeRig) create() (err error) {
	r.volume, err = r.market.AcquireVolume(r.ctx, r.storage, hundredGB)
	return err
}

func (r *volumeRig) destroy() error { return r.market.ReleaseVolume(r.ctx, r.storage) }

func (r *volumeRig) ref() cloud.VolumeRef {
	return cloud.VolumeRef{Project: project, Backend: r.storage.Backend, Ref: r.volume.Ref()}
}

func (r *volumeRig) attachTo(machineID string) error {
	_, err := r.market.AttachVolume(r.ctx, r.ref(), machineID)
	return err
}

// use rents a machine that has the volume.
func (r *volumeRig) use() string {
	if r.Type == cloud.RunPod {
		r.request.Volumes = []backend.Mount{{VolumeID: r.volume.ID, Path: "/data"}}
		id := r.mustAcquire().ID
		r.until(func() error {
			_, err := r.market.AwaitAddress(r.ctx, r.rental, nil)
			return err
		})
		return id
	}
	r.request.Offer.Zone = r.volume.Zone
	id := r.mustAcquire().ID
	r.until(func() error { return r.attachTo(id) })
	return id
}

func (r *volumeRig) stored() []string {
	var ids []string
	for _, v := range r.Volumes() {
		ids = append(ids, v.ID)
	}
	return ids
}

// holders are the machines that have the rig's volume, which must exist.
func (r *volumeRig) holders() []string {
	r.t.Helper()
	volumes := r.Volumes()
	i := slices.IndexFunc(volumes, func(v cloudtest.Volume) bool { return v.ID == r.volume.ID })
	require.GreaterOrEqual(r.t, i, 0, "the volume is gone")
	return volumes[i].Machines
}

func (r *volumeRig) plantForeignVolumes() []string {
	var ids []string
	for _, name := range []string{"", r.storage.Name + "-copy", cloud.VolumeName("installation-2", "volume-1"), cloud.VolumeName(installation, "volume-2")} {
		ids = append(ids, r.PlantVolume(cloudtest.Volume{Name: name}))
	}
	return ids
}

func TestAVolumeOutlivesItsMachines(t *testing.T) {
	sideBySide(t, cloudtest.VolumeTypes, func(t *testing.T, provider cloud.Type) {
		r := newVolumeRig(t, provider, sluggish)
		require.NoError(t, r.create())
		made := r.Volumes()[0]
		want := backend.Volume{ID: made.ID, Name: r.storage.Name, Region: r.Region(), State: backend.VolumeReady, SizeGB: 100, Serial: made.Serial, Price: r.volume.Price}
		if provider == cloud.AWS {
			want.Zone = made.Zone
			assert.Contains(t, made.Request, "vision")
		}
		assert.Equal(t, want, r.volume)
		assert.InDelta(t, map[cloud.Type]float64{cloud.AWS: 7.3, cloud.RunPod: 7}[provider], r.volume.Price*730, 1e-9)
		require.NoError(t, r.create())
		assert.Equal(t, want, r.volume)

		for _, name := range []string{"instance-1", "instance-2"} {
			r.rental.Name, r.rental.Journal = cloud.MachineName(installation, name), &cloud.MemoryJournal{}
			id := r.use()
			assert.Equal(t, []string{id}, r.holders())
			r.release()
			assert.Empty(t, r.holders())
		}
		require.NoError(t, r.destroy())
		assert.Empty(t, r.Volumes())
		require.ErrorIs(t, r.create(), cloud.ErrReleased)
		assert.Len(t, r.VolumeHistory(), 1)
	})
}

// Each fault strikes three times before each step, which outlasts the clients' own retries.
func TestNoFaultLosesOrLeaksAVolume(t *testing.T) {
	ops := []cloudtest.Op{cloudtest.CreateVolume, cloudtest.GetVolume, cloudtest.ListVolumes, cloudtest.DeleteVolume}
	for provider, more := range map[cloud.Type][]cloudtest.Op{cloud.AWS: {cloudtest.Attach, cloudtest.Detach, cloudtest.Setup}, cloud.RunPod: {cloudtest.List}} {
		t.Run(string(provider), func(t *testing.T) {
			sideBySide(t, slices.Concat(ops, more), func(t *testing.T, op cloudtest.Op) {
				sideBySide(t, everyFault, func(t *testing.T, fault cloudtest.Fault) { liveThrough(newVolumeRig(t, provider, sluggish), op, fault) })
			})
		})
	}
}

func liveThrough(r *volumeRig, op cloudtest.Op, fault cloudtest.Fault) {
	t, foreign := r.t, r.plantForeignVolumes()
	despite := func(step func() error) {
		r.Fail(op, fault, fault, fault)
		r.until(step)
		r.Heal()
	}
	if op == cloudtest.ListVolumes { // so that AcquireVolume lists too
		r.Fail(cloudtest.CreateVolume, slices.Repeat([]cloudtest.Fault{cloudtest.LoseReply}, 3)...)
	}
	r.Fail(op, fault, fault, fault)
	err := r.create()
	for kind := backend.KindOf(err); r.ctx.Err() == nil && (kind == backend.Transient || kind == backend.Unavailable); kind = backend.KindOf(err) {
		err = r.create()
	}
	r.Heal()
	if err == nil {
		require.Equal(t, append(slices.Clone(foreign), r.volume.ID), r.stored())
		if r.Type == cloud.AWS {
			id := r.Plant("machine")
			despite(func() error { return r.attachTo(id) })
			require.Equal(t, []string{id}, r.holders())
			despite(func() error { return r.market.DetachVolume(r.ctx, r.ref(), id, time.Now().Add(time.Hour)) })
			require.Empty(t, r.holders())
		}
	} else if fault == cloudtest.LoseReply || fault == cloudtest.BadGateway {
		require.NoError(t, err, "every request took effect")
	}
	despite(r.destroy)
	assert.Equal(t, foreign, r.stored())
	assert.LessOrEqual(t, len(r.VolumeHistory()), len(foreign)+1, "at most one volume was ever made")
	assert.False(t, slices.ContainsFunc(r.VolumeHistory(), func(v cloudtest.Volume) bool { return v.Forced > 0 }))
}

func TestNoCrashLosesOrLeaksAVolume(t *testing.T) {
	sideBySide(t, cloudtest.VolumeTypes, func(t *testing.T, provider cloud.Type) {
		sideBySide(t, []string{"resumed", "deleted"}, func(t *testing.T, then string) {
			for step, survived := 0, false; !survived; step++ {
				r := newVolumeRig(t, provider, sluggish)
				foreign, config := r.plantForeignVolumes(), r.Config()
				if step == 1 { // it dies having announced a create, whose whole timeout must be waited out
					config.Timeout = cloud.Duration(time.Second)
				}
				ctx, die := context.WithCancel(r.ctx)
				doomed, market := r.storage, marketOf(t, config)
				doomed.Journal = &dyingJournal{Journal: r.storage.Journal, left: step, die: die}
				_, err := market.AcquireVolume(ctx, doomed, hundredGB)
				if err == nil {
					err = market.ReleaseVolume(ctx, doomed)
				} else if then == "resumed" {
					r.until(r.create)
					assert.Equal(t, append(slices.Clone(foreign), r.volume.ID), r.stored(), "step %d", step)
				}
				die()
				survived = err == nil
				r.until(r.destroy)
				assert.Equal(t, foreign, r.stored(), "step %d", step)
				assert.LessOrEqual(t, len(r.VolumeHistory()), len(foreign)+1, "step %d", step)
			}
		})
	})
}

func TestAVolumeIsNotDeletedUnderAMachine(t *testing.T) {
	sideBySide(t, cloudtest.VolumeTypes, func(t *testing.T, provider cloud.Type) {
		r := newVolumeRig(t, provider, cloudtest.Options{})
		require.NoError(t, r.create())
		id := r.use()
		require.ErrorContains(t, r.destroy(), id)
		assert.Equal(t, []string{id}, r.holders())
		r.release()
		require.NoError(t, r.destroy())
		assert.Empty(t, r.Volumes())
	})
}

func TestAVolumeThatVanishesIsNotMadeAgain(t *testing.T) {
	sideBySide(t, cloudtest.VolumeTypes, func(t *testing.T, provider cloud.Type) {
		r := newVolumeRig(t, provider, cloudtest.Options{})
		require.NoError(t, r.create())
		r.DestroyVolume(r.volume.ID)
		require.ErrorContains(t, r.create(), "is gone")
		require.NoError(t, r.destroy())
		assert.Len(t, r.VolumeHistory(), 1)
	})
}

func TestACopyOfAVolumeIsLeftAlone(t *testing.T) {
	r := newVolumeRig(t, cloud.AWS, cloudtest.Options{})
	restored := r.PlantVolume(cloudtest.Volume{Name: r.storage.Name, Snapshot: "snap-backup"})
	r.Fail(cloudtest.CreateVolume, slices.Repeat([]cloudtest.Fault{cloudtest.LoseReply}, 3)...)
	require.NoError(t, r.create())
	assert.NotEqual(t, restored, r.volume.ID)
	require.NoError(t, r.destroy())
	assert.Equal(t, []string{restored}, r.stored())

	r = newVolumeRig(t, cloud.RunPod, cloudtest.Options{})
	r.Fail(cloudtest.CreateVolume, cloudtest.LoseReply)
	require.NoError(t, r.create())
	namesake := r.PlantVolume(cloudtest.Volume{Name: r.storage.Name})
	require.NoError(t, r.create())
	require.NoError(t, r.destroy())
	assert.Equal(t, []string{namesake}, r.stored())
}

func TestADuplicateVolumeIsDeletedBeforeEitherIsUsed(t *testing.T) {
	r := newVolumeRig(t, cloud.RunPod, cloudtest.Options{})
	r.PlantVolume(cloudtest.Volume{Name: r.storage.Name}) // what an earlier request made
	r.Fail(cloudtest.CreateVolume, cloudtest.LoseReply)
	require.NoError(t, r.create())
	assert.Equal(t, []string{r.volume.ID}, r.stored())
}

func TestTheSweepDeletesOnlyVolumesThatWereMadeAndReleased(t *testing.T) {
	sideBySide(t, cloudtest.VolumeTypes, func(t *testing.T, provider cloud.Type) {
		r := newVolumeRig(t, provider, cloudtest.Options{})
		r.Plant(r.rental.Name) // whose own disk is no volume
		r.PlantVolume(cloudtest.Volume{Name: cloud.VolumeName("installation-2", "wanted")})
		ids, journals := map[string]string{}, map[string]string{}
		for name, journal := range map[string]string{
			"wanted": `{"sends":1}`, "late": `{"sends":1,"released":true}`, "unrecorded": "", "never asked for": `{"released":true}`,
			"namesake": `{"sends":1,"machine_id":"other","released":true}`, "duplicate": `{"sends":2,"machine_id":"other"}`,
		} {
			ids[r.PlantVolume(cloudtest.Volume{Name: cloud.VolumeName(installation, name)})], journals[cloud.VolumeName(installation, name)] = name, journal
		}
		strays, err := r.market.SweepVolumes(r.ctx, installation, func(_ context.Context, name string) (string, bool, error) {
			return journals[name], journals[name] != "", nil
		})
		require.NoError(t, err)
		deleted := map[string]bool{}
		for _, stray := range strays {
			require.NoError(t, stray.Err)
			deleted[ids[stray.Volume.ID]] = !slices.Contains(r.stored(), stray.Volume.ID)
			assert.Equal(t, stray.Released, deleted[ids[stray.Volume.ID]])
		}
		assert.Equal(t, map[string]bool{"late": true, "unrecorded": false, "never asked for": false, "namesake": false, "duplicate": false}, deleted)
		assert.Len(t, r.Volumes(), len(ids))
	})
}

func TestAnExistingVolumeIsFoundByItsID(t *testing.T) {
	sideBySide(t, cloudtest.VolumeTypes, func(t *testing.T, provider cloud.Type) {
		r := newVolumeRig(t, provider, cloudtest.Options{})
		r.volume = backend.Volume{ID: r.PlantVolume(cloudtest.Volume{SizeGB: 2000}), Region: r.Region()}
		found, err := r.market.Volume(r.ctx, r.ref())
		require.NoError(t, err)
		assert.Equal(t, 2000, found.SizeGB)
		assert.InDelta(t, map[cloud.Type]float64{cloud.AWS: 146, cloud.RunPod: 120}[provider], found.Price*730, 1e-9)
		if provider == cloud.RunPod {
			r.volume.Region = "US-KS-2"
			_, err = r.market.Volume(r.ctx, r.ref())
			require.ErrorContains(t, err, "is in EU-RO-1, not in US-KS-2")
		}
		r.volume.ID += "0"
		found, err = r.market.Volume(r.ctx, r.ref())
		require.NoError(t, err)
		assert.Equal(t, backend.VolumeGone, found.State)
	})
}

func TestAVolumeThatCannotBeHadIsRefusedWithItsReason(t *testing.T) {
	for _, c := range []struct {
		provider cloud.Type
		request  backend.VolumeRequest
		offline  bool
		want     string
	}{
		{cloud.Lambda, backend.VolumeRequest{}, true, "backend lambda has no volumes"},
		{cloud.AWS, backend.VolumeRequest{Region: "eu-west-1", SizeGB: 1}, true, `"eu-west-1" is not among the backend's: us-east-1`},
		{cloud.AWS, backend.VolumeRequest{Region: "us-east-1", Zone: "eu-west-1a", SizeGB: 1}, true, "is not in us-east-1"},
		{cloud.AWS, backend.VolumeRequest{Region: "us-east-1", SizeGB: 1 << 32}, true, "has 1 to 65536 GB"},
		{cloud.AWS, backend.VolumeRequest{Region: "us-east-1", Zone: "us-east-1f", SizeGB: 1}, false, "no subnet that Berth can reach in us-east-1f"},
		{cloud.RunPod, backend.VolumeRequest{Region: "community", SizeGB: 10}, true, "must be a data centre"},
		{cloud.RunPod, backend.VolumeRequest{Region: "EU-RO-1", SizeGB: 9}, true, "has 10 to 4096 GB"},
		{cloud.RunPod, backend.VolumeRequest{Region: "us-ks-2", SizeGB: 10}, false, "US-KS-2 does not support network volumes"},
	} {
		r := newVolumeRig(t, c.provider, cloudtest.Options{})
		if err := r.market.ValidateVolume(project, string(c.provider), c.request); c.offline {
			require.ErrorContains(t, err, c.want)
		} else {
			require.NoError(t, err)
		}
		r.storage.Region = c.request.Region
		_, err := r.market.AcquireVolume(r.ctx, r.storage, c.request)
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, backend.Invalid, backend.KindOf(err))
		require.NoError(t, r.destroy())
	}
}

func TestAMachineIsNeverMadeWithoutTheVolumesThatItAsksFor(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		r.request.Volumes = []backend.Mount{{VolumeID: "a", Path: "/a"}, {VolumeID: "b", Path: "/b"}}
		_, err := r.acquire()
		require.ErrorContains(t, err, "volume")
		assert.Zero(t, r.Calls(cloudtest.Create))
	})
}
