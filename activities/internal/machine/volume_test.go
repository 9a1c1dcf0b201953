package machine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// diskRig has the row of an existing disk, which is yet to be looked for, and AWS at its real pace, for virtual time.
type diskRig struct {
	Activities
	database storetest.Database
	provider *cloudtest.Cloud
	ref      cloud.VolumeRef
}

var theDisk = wire.VolumeInput{ID: "data"}

func newDiskRig(t *testing.T, backendZones ...string) diskRig {
	r := diskRig{database: storetest.SQLite(t), provider: cloudtest.Start(t, cloud.AWS, cloudtest.Options{InProcess: true})}
	config := r.provider.Config()
	config.RateFactor, config.AvailabilityZones = 1, backendZones
	market, err := cloud.NewMarket(map[string][]cloud.Config{storetest.Project: {config}}, cloud.Options{Transport: r.provider.Transport()})
	require.NoError(t, err)
	r.Plant = &plant.Plant{Store: r.database.Open(t), Market: market}
	r.ref = cloud.VolumeRef{Project: storetest.Project, Backend: "aws", Ref: backend.Ref{ID: r.provider.PlantVolume(cloudtest.Volume{}), Region: r.provider.Region()}}
	row := store.Volume{ID: theDisk.ID, Project: storetest.Project, Name: "data", Kind: string(cloud.Disk)}
	row.Config.V = spec.VolumeConfig{Backend: "aws", Region: r.ref.Region, VolumeID: r.ref.ID}
	require.NoError(t, r.Store.CreateVolume(t.Context(), row))
	return r
}

func (r diskRig) manage(t *testing.T) store.Volume {
	_, err := r.ManageVolume(t.Context(), theDisk)
	require.NoError(t, err)
	volume, err := r.Store.Volume(t.Context(), theDisk.ID)
	require.NoError(t, err)
	return volume
}

func TestADetachIsForcedFiveMinutesAfterItsProviderWasFirstAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx := newDiskRig(t), t.Context()
		require.Equal(t, api.VolumeActive, r.manage(t).Status)
		machineID := r.provider.Plant("berth-machine")
		r.database.Seed(t, storetest.Rows{Instances: []store.Instance{{
			ID: "cloud-0", Status: api.InstanceTerminated, MachineName: "berth-machine", Journal: `{"sends":1,"machine_id":"` + machineID + `"}`,
		}}})
		_, err := r.Market.AttachVolume(ctx, r.ref, machineID)
		require.NoError(t, err)
		r.provider.SetBusy(r.ref.ID, true)
		_, err = r.Store.EditVolume(ctx, theDisk.ID, func(v *store.Volume, _ []store.VolumeUser) (string, error) {
			v.SetAttachment(api.Detaching, "cloud-0")
			return "", nil
		})
		require.NoError(t, err)
		time.Sleep(time.Hour) // as while an unmount is held up, or berthd is down

		began := time.Now()
		time.AfterFunc(3*time.Minute, func() { r.provider.Fail(cloudtest.GetVolume, cloudtest.BadKey) }) // which starts no new wait
		require.Empty(t, r.manage(t).Attachment)
		require.WithinRange(t, time.Now(), began.Add(5*time.Minute), began.Add(6*time.Minute))
		require.Empty(t, r.provider.Volumes()[0].Machines)
		require.Equal(t, 1, r.provider.Volumes()[0].Forced)
	})
}

func TestAnExistingDiskWhereItsBackendMayNotRentIsRefused(t *testing.T) {
	volume := newDiskRig(t, "us-east-1b").manage(t)
	require.Equal(t, api.VolumeFailed, volume.Status)
	require.Equal(t, `aws: zone "us-east-1a" is not among the backend's: us-east-1b`, volume.Message)
}
