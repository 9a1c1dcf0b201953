package prefetch

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// setPool puts main and guests in one pool, which shares some fleets.
func setPool(t *testing.T, db *store.Store, fleets ...string) {
	require.NoError(t, db.EnsureProject(t.Context(), "guests"))
	pool := spec.Pool{Name: "all", Fleets: fleets, Projects: []spec.PoolProject{{Name: storetest.Project}, {Name: "guests"}}}
	require.NoError(t, db.SetPool(t.Context(), pool, func(spec.Pool, store.PoolParts) error { return nil }))
}

func submitAsGuest(t *testing.T, db *store.Store) store.Run {
	run := store.Run{ID: store.NewID(), Project: "guests", Name: "guest", Type: spec.TypeTask, SubmittedAt: store.Now()}
	run, err := db.CreateRun(t.Context(), run, &spec.Run{Type: spec.TypeTask})
	require.NoError(t, err)
	return run
}

func TestAPrivateImageStaysOffAFleetUntilItsLastGuestHasLeft(t *testing.T) {
	database, ctx := storetest.SQLite(t), t.Context()
	db := database.Open(t)
	instance := store.Instance{ID: "a", Project: storetest.Project, Fleet: "lab"}
	database.Seed(t, storetest.Rows{Instances: []store.Instance{instance}})
	login := func() (*host.RegistryAuth, error) {
		config := &spec.Run{Type: spec.TypeTask, Image: "private:1", RegistryAuth: &spec.RegistryAuth{Username: "puller", Password: "password"}}
		return (&Prefetcher{Plant: &plant.Plant{Store: db}}).login(ctx, target{run: store.Run{Project: storetest.Project}, instance: instance}, config, nil)
	}
	setPool(t, db, "main/lab")
	_, err := login()
	require.ErrorIs(t, err, errSharedHost)

	request := placement.Request{Project: "guests", Key: placement.Key{Run: submitAsGuest(t, db).ID}, Seq: 1}
	require.NoError(t, db.RecordDemands(ctx, []wire.Demand{{Key: request.Key, Seq: 1, Request: &request}}))
	broker := wire.BrokerEpoch{Project: wire.PoolBroker("all")}
	broker.Epoch, err = db.BeginEpoch(ctx, broker)
	require.NoError(t, err)
	lease := placement.Lease{ID: 1, Request: request, Nodes: []placement.Node{{Host: instance.ID, Blocks: []int{0}}}}
	_, err = db.SettleLease(ctx, broker, lease, func(store.Instance, []int, *placement.Request) bool { return true })
	require.NoError(t, err)
	setPool(t, db)
	_, err = login()
	require.ErrorIs(t, err, errSharedHost, "the pool has dropped the fleet, and a guest still runs there")

	require.NoError(t, db.RecordDemands(ctx, []wire.Demand{{Key: request.Key, Seq: wire.LastSeq}}))
	auth, err := login()
	require.NoError(t, err)
	require.Equal(t, &host.RegistryAuth{Username: "puller", Password: "password"}, auth)
}

func TestALoginIsTheOneThatTheJobWouldUse(t *testing.T) {
	database, ctx := storetest.SQLite(t), t.Context()
	db := database.Open(t)
	require.NoError(t, db.EnsureAdmin(ctx, "an-admin-token-for-tests"))
	_, err := db.SetSecret(ctx, store.AdminUser, storetest.Project, "KEY", "shared")
	require.NoError(t, err)
	_, err = db.SetPersonalSecret(ctx, storetest.Project, store.AdminUser, "KEY", "personal")
	require.NoError(t, err)
	run := store.Run{ID: "1", Project: storetest.Project, User: store.AdminUser, SubmittedAt: store.Now()}
	database.Seed(t, storetest.Rows{Runs: []store.Run{run}})

	config := &spec.Run{
		Type: spec.TypeTask, Image: "private:1", Env: spec.Env{"TEAM": new("vision")},
		RegistryAuth: &spec.RegistryAuth{Username: "${{ env.TEAM }}+${{ env.ROBOT }}", Password: "${{ secrets.KEY }}"},
	}
	fleetEnv := spec.Env{"ROBOT": new("${{ secrets.KEY }}"), "TEAM": new("${{ secrets.GONE }}")}
	on := target{run: run, instance: store.Instance{Project: storetest.Project, Fleet: "lab"}}
	auth, err := (&Prefetcher{Plant: &plant.Plant{Store: db}}).login(ctx, on, config, fleetEnv)
	require.NoError(t, err)
	require.Equal(t, &host.RegistryAuth{Username: "vision+shared", Password: "personal"}, auth)
}

// fakeBroker is a Temporal that answers every query with likely.
type fakeBroker struct {
	client.Client
	likely []placement.LikelyHost
}

func (b *fakeBroker) QueryWorkflowWithOptions(context.Context, *client.QueryWorkflowWithOptionsRequest) (*client.QueryWorkflowWithOptionsResponse, error) {
	return &client.QueryWorkflowWithOptionsResponse{QueryResult: b}, nil
}

func (*fakeBroker) HasValue() bool { return true }

func (b *fakeBroker) Get(into any) error {
	*into.(*[]placement.LikelyHost) = b.likely
	return nil
}

func TestAChangeInOneProjectUpdatesItsWholePool(t *testing.T) {
	db := storetest.SQLite(t).Open(t)
	setPool(t, db)
	broker := &fakeBroker{likely: []placement.LikelyHost{{Run: "stopped", Host: "a", Image: 1}}}
	p := &Prefetcher{Plant: &plant.Plant{Store: db, Workflows: &signals.Client{Temporal: broker}}, queues: map[string]*queue{}}
	require.NoError(t, p.listProjects(t.Context()))
	require.NoError(t, p.askBrokers(t.Context()))
	require.Equal(t, broker.likely, p.queues[storetest.Project].likely)

	broker.likely = []placement.LikelyHost{{Run: submitAsGuest(t, db).ID, Host: "a", Image: 2}}
	require.NoError(t, p.askBrokers(t.Context()))
	for project, q := range p.queues {
		require.Equal(t, broker.likely, q.likely, project)
	}
}
