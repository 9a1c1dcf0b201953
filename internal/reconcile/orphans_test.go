package reconcile

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestAMachineIsFlaggedWhileItsBackendIsGone(t *testing.T) {
	database := storetest.SQLite(t)
	s := database.Open(t)
	database.Seed(t, storetest.Rows{Instances: []store.Instance{
		{ID: "rented", Backend: "vastai", MachineName: "berth-1", Message: "git is missing"}, {ID: "own", Number: 1},
	}})
	messageWith := func(backends ...cloud.Config) string {
		market, err := cloud.NewMarket(map[string][]cloud.Config{storetest.Project: backends}, cloud.Options{})
		require.NoError(t, err)
		require.NoError(t, (&Reconciler{Plant: &plant.Plant{Store: s, Market: market}}).flagOrphans(t.Context()))
		instances, err := s.Instances(t.Context(), storetest.Project)
		require.NoError(t, err)
		require.Empty(t, instances[1].Message)
		return instances[0].Message
	}
	for range 2 {
		require.Equal(t, "backend vastai is not configured in server.yml, so Berth cannot delete this machine, which may still be billed; git is missing", messageWith())
	}
	require.Equal(t, "git is missing", messageWith(cloud.Config{Type: cloud.VastAI, Endpoint: "http://127.0.0.1:0", Creds: cloud.Creds{APIKey: "unused"}}))
}
