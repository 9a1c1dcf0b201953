package reconcile

import (
	"testing"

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
