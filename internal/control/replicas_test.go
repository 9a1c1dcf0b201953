package control

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/store"
)

func TestOnlyAServiceWithoutADiskIsRestarted(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		const service = "type: service, port: 80, commands: [serve], "
		plain := r.submit(user, r.parse(service+"name: plain").Run)
		require.NoError(t, r.Restart(t.Context(), plain))
		latest, err := r.Store.LatestRevision(t.Context(), plain.ID)
		require.NoError(t, err)
		require.Equal(t, 2, latest.Generation)

		require.ErrorContains(t, r.Restart(t.Context(), r.submit(user, r.task("name: train"))), "only a service can be restarted")

		require.NoError(t, r.Store.CreateVolume(t.Context(), store.Volume{ID: "data", Project: MainProject, Name: "data", Kind: "disk"}))
		_, err = r.database.SQL(t).Exec(`UPDATE volumes SET status = 'active'`)
		require.NoError(t, err)
		withDisk := r.submit(user, r.parse(service+"name: stored, volumes: ['data:/data']").Run)
		require.ErrorContains(t, r.Restart(t.Context(), withDisk), "has a disk")
	})
}
