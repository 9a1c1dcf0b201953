package reconcile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

func TestVolumesThatDifferFromTheRecordsAreReported(t *testing.T) {
	ctx, database, provider := t.Context(), storetest.SQLite(t), cloudtest.Start(t, cloud.RunPod, cloudtest.Options{})
	market, err := cloud.NewMarket(map[string][]cloud.Config{storetest.Project: {provider.Config()}}, cloud.Options{})
	require.NoError(t, err)
	r := &Reconciler{Plant: &plant.Plant{Store: database.Open(t), Market: market}}
	require.NoError(t, r.sweepVolumes(ctx))
	require.Zero(t, provider.Calls(cloudtest.ListVolumes), "an installation without volumes asks for none")

	row := store.Volume{ID: "recorded", Project: storetest.Project, Name: "data", ProviderName: cloud.VolumeName(r.Store.Identity().ID, "recorded")}
	row.Config.V = spec.VolumeConfig{Backend: "runpod", Region: provider.Region()}
	require.NoError(t, r.Store.CreateVolume(ctx, row))
	own := provider.PlantVolume(cloudtest.Volume{Name: row.ProviderName})
	_, err = r.Store.EditVolume(ctx, row.ID, func(v *store.Volume, _ []store.VolumeUser) (string, error) {
		v.Status, v.ProviderID = api.VolumeActive, own
		return "", nil
	})
	require.NoError(t, err)
	stray := provider.PlantVolume(cloudtest.Volume{Name: cloud.VolumeName(r.Store.Identity().ID, "forgotten")})
	for range 2 {
		require.NoError(t, r.sweepVolumes(ctx))
	}
	var events []string
	require.NoError(t, database.SQL(t).Select(&events, `SELECT message FROM events`))
	require.Len(t, events, 1)
	require.Contains(t, events[0], stray)
	require.Len(t, provider.Volumes(), 2)

	described := func() store.Volume {
		require.NoError(t, r.describeVolumes(ctx))
		v, err := r.Store.Volume(ctx, row.ID)
		require.NoError(t, err)
		return v
	}
	require.Positive(t, described().Price)
	require.Empty(t, described().Message)
	provider.DestroyVolume(own)
	require.Equal(t, "runpod reports it as gone", described().Message)
	require.Len(t, provider.VolumeHistory(), 2, "no empty one takes its place")
}

func TestAVolumeThatGrowsAtItsProviderCostsMoreFromThenOn(t *testing.T) {
	ctx, database, provider := t.Context(), storetest.SQLite(t), cloudtest.Start(t, cloud.AWS, cloudtest.Options{})
	market, err := cloud.NewMarket(map[string][]cloud.Config{storetest.Project: {provider.Config()}}, cloud.Options{})
	require.NoError(t, err)
	r := &Reconciler{Plant: &plant.Plant{Store: database.Open(t), Market: market}}
	row := store.Volume{ID: "data", Project: storetest.Project, Name: "data", ProviderName: "berth-data"}
	row.Config.V = spec.VolumeConfig{Backend: "aws", Region: provider.Region()}
	require.NoError(t, r.Store.CreateVolume(ctx, row))
	id, now := provider.PlantVolume(cloudtest.Volume{SizeGB: 100}), time.Now()
	_, err = r.Store.EditVolume(ctx, row.ID, func(v *store.Volume, _ []store.VolumeUser) (string, error) {
		v.SetAttachment(api.Attached, "cloud-0")
		v.Status, v.ProviderID, v.Message, v.BilledAt = api.VolumeActive, id, "a step's own words", store.At(now.Add(-100*time.Hour))
		return "", nil
	})
	require.NoError(t, err)
	costUntil := func(end time.Time) float64 {
		require.NoError(t, r.describeVolumes(ctx))
		costs, err := r.Store.VolumeCosts(ctx, store.Window{Project: storetest.Project, From: 1, To: store.At(end)})
		require.NoError(t, err)
		require.Len(t, costs, 1)
		return costs[0].Dollars
	}
	require.InDelta(t, 1, costUntil(now), 0.01, "a price that comes late counts from the start, even while the disk is in use")

	provider.ResizeVolume(id, 300)
	require.InDelta(t, 1, costUntil(now), 0.01)
	require.InDelta(t, 1+3, costUntil(now.Add(100*time.Hour)), 0.01)
	volumes, err := r.Store.AllVolumes(ctx)
	require.NoError(t, err)
	require.Len(t, volumes, 1)
	require.Equal(t, 300, volumes[0].SizeGB)
	require.Equal(t, "a step's own words", volumes[0].Message)
}
