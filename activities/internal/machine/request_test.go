package machine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/cloud/boot"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

func TestARentedContainerLogsInWithItsOwnersPersonalSecret(t *testing.T) {
	database, ctx := storetest.SQLite(t), t.Context()
	db := database.Open(t)
	require.NoError(t, db.EnsureAdmin(ctx, "an-admin-token-for-tests"))
	_, err := db.SetSecret(ctx, store.AdminUser, storetest.Project, "KEY", "shared")
	require.NoError(t, err)
	_, err = db.SetPersonalSecret(ctx, storetest.Project, store.AdminUser, "KEY", "personal")
	require.NoError(t, err)
	database.Seed(t, storetest.Rows{Runs: []store.Run{{ID: "1", Project: storetest.Project, User: store.AdminUser, SubmittedAt: store.Now()}}})
	login := func(password string) (*boot.Login, error) {
		config := &spec.Run{Type: spec.TypeTask, Image: "private:1", RegistryAuth: &spec.RegistryAuth{Username: "robot", Password: password}}
		return Activities{Plant: &plant.Plant{Store: db}}.registryLogin(ctx, "1", config, &spec.Fleet{})
	}

	got, err := login("${{ secrets.KEY }}")
	require.NoError(t, err)
	require.Equal(t, &boot.Login{Username: "robot", Password: "personal"}, got)
	_, err = login("${{ secrets.GONE }}")
	require.ErrorAs(t, err, new(unfit), "another try would find no such secret either")
}
