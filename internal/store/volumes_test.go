package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

func activeVolume(t *testing.T, s *store.Store, name string, change func(*store.Volume)) (store.Volume, error) {
	id := store.NewID()
	require.NoError(t, s.CreateVolume(t.Context(), store.Volume{ID: id, Project: storetest.Project, Name: name, Kind: "disk", ProviderName: "berth-" + id}))
	return s.EditVolume(t.Context(), id, func(v *store.Volume, _ []store.VolumeUser) (string, error) {
		v.Status, v.ProviderID = api.VolumeActive, "vol-"+name
		change(v)
		return "", nil
	})
}

func TestAVolumeOutlastsTheRunsThatNameIt(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, d storetest.Database) {
		s, ctx := d.Open(t), t.Context()
		v, err := activeVolume(t, s, "data", func(v *store.Volume) { v.Config.V.AutoCleanupDuration = spec.Duration(time.Hour) })
		require.NoError(t, err)
		statusAt := func(at time.Time) api.VolumeStatus {
			now, err := s.CleanUpVolume(ctx, v.ID, store.At(at))
			require.NoError(t, err)
			return now.Status
		}
		require.Equal(t, api.VolumeActive, statusAt(time.Now().Add(time.Minute)))

		config := &spec.Run{Type: spec.TypeTask, Volumes: []spec.Volume{{Name: "other,data", Path: "/data"}}}
		run, err := s.CreateRun(ctx, store.Run{ID: store.NewID(), Project: storetest.Project, Name: "waits", SubmittedAt: store.Now()}, config)
		require.NoError(t, err)
		_, err = s.DeleteVolume(ctx, v.ID, "user-1")
		require.Equal(t, refusal.Conflict, refusal.KindOf(err))
		require.ErrorContains(t, err, "stop waits first")
		end := time.Now().Add(100 * time.Hour)
		require.Equal(t, api.VolumeActive, statusAt(end))

		db := d.SQL(t)
		db.MustExec(db.Rebind(`UPDATE runs SET finished_at = ? WHERE id = ?`), store.At(end), run.ID)
		require.Equal(t, api.VolumeActive, statusAt(end.Add(59*time.Minute)))
		require.Equal(t, api.VolumeDeleting, statusAt(end.Add(time.Hour)))
		require.ErrorContains(t, s.DeleteProject(ctx, "user-1", storetest.Project), "volumes")
	})
}

func TestAVolumeHasOneRowAndIsBilledForItsLife(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		hour := func(n int) store.Micros { return store.At(time.Date(2030, 1, 1, n, 0, 0, 0, time.UTC)) }
		_, err := activeVolume(t, s, "data", func(v *store.Volume) { v.Price, v.BilledAt, v.DeletedAt = 2, hour(0), hour(3) })
		require.NoError(t, err)
		_, err = activeVolume(t, s, "data", func(v *store.Volume) { v.Price, v.BilledAt = 1, hour(4) })
		require.NoError(t, err)
		_, err = activeVolume(t, s, "twin", func(v *store.Volume) { v.ProviderID = "vol-data" })
		require.ErrorIs(t, err, store.ErrVolumeKnown)

		costs, err := s.VolumeCosts(t.Context(), store.Window{Project: storetest.Project, From: hour(1), To: hour(9)})
		require.NoError(t, err)
		require.Equal(t, []api.VolumeCost{{Project: storetest.Project, Name: "data", Dollars: 2*2 + 5}}, costs)
		budgeted, err := s.RentBetween(t.Context(), storetest.Project, hour(1), hour(9))
		require.NoError(t, err)
		require.InDelta(t, 9, budgeted, 1e-9)
	})
}

func TestANewPriceLeavesAVolumesPastAlone(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		now := time.Now()
		v, err := activeVolume(t, s, "data", func(v *store.Volume) { v.Price, v.BilledAt = 1, store.At(now.Add(-100*time.Hour)) })
		require.NoError(t, err)
		for _, price := range []float64{3, 3, 0} {
			require.NoError(t, s.DescribeVolume(t.Context(), v.ID, "", 0, price))
		}
		dollars, err := s.RentBetween(t.Context(), storetest.Project, 1, store.At(now.Add(100*time.Hour)))
		require.NoError(t, err)
		require.InDelta(t, 100+300, dollars, 1)
	})
}

func TestAJobNeedsItsVolumeUntilItsFilesAreCollected(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, d storetest.Database) {
		s, ctx := d.Open(t), t.Context()
		v, err := activeVolume(t, s, "data", func(v *store.Volume) { v.SetAttachment(api.Attaching, "b") })
		require.NoError(t, err)
		jobs := []store.Job{
			{ID: "collected", InstanceID: "a", FinishedAt: 1}, {ID: "uncollected", InstanceID: "a", FinishedAt: 1, Uncollected: true},
			{ID: "backing-off", InstanceID: "a", FinishedAt: 1, KeptFrom: 1}, {ID: "waiting", InstanceID: "b"},
		}
		for i := range jobs {
			jobs[i].RunID, jobs[i].CreatedAt = "run", store.Micros(i+1)
		}
		d.Seed(t, storetest.Rows{Instances: []store.Instance{{ID: "a"}, {ID: "b"}}, Runs: []store.Run{{ID: "run", Name: "train"}}, Jobs: jobs})
		for _, job := range jobs {
			require.NoError(t, s.UseVolume(ctx, v.ID, job.ID))
		}
		awaited, err := s.AwaitedDisks(ctx, store.Run{ID: "run", Project: storetest.Project})
		require.NoError(t, err)
		require.Len(t, awaited, 1)
		require.NoError(t, s.RefuseAttachment(ctx, v, "no"))
		users, err := s.VolumeUsers(ctx, v.ID)
		require.NoError(t, err)
		require.Equal(t, []store.VolumeUser{
			{JobID: "uncollected", Run: "train", InstanceID: "a", Ended: true}, {JobID: "backing-off", Run: "train", InstanceID: "a", Ended: true},
			{JobID: "waiting", Run: "train", InstanceID: "b", Refusal: "no"},
		}, users)
	})
}
