package brokerage_test

import (
	"log/slog"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/berth-run/berth/activities/internal/brokerage"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/connect"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/pgtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func TestMain(m *testing.M) {
	m.Run()
	pgtest.StopShared()
}

// rig is a project on a real store, Temporal server and sshd hosts. No worker serves its runs, so their signals only pile up.
type rig struct {
	brokerage.Activities
	t       *testing.T
	project string
	runs    int
}

// eachStore runs a test on both databases. Each call of newRig makes another project.
func eachStore(t *testing.T, test func(t *testing.T, database storetest.Database, newRig func(*testing.T) *rig)) {
	temporal, err := connect.Dial(t.Context(), connect.Endpoint{Address: berthtest.StartTemporal(t), Namespace: "default"}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(temporal.Close)
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		db := database.Open(t)
		test(t, database, func(t *testing.T) *rig {
			hosts := host.NewPool(host.Options{})
			t.Cleanup(hosts.Close)
			r := &rig{t: t, project: "p" + store.NewID()}
			r.Plant = &plant.Plant{Store: db, Hosts: hosts, Market: &cloud.Market{}, Workflows: &signals.Client{Temporal: temporal, Namespace: "default", BrokerOf: db.BrokerOf}}
			require.NoError(t, db.EnsureProject(t.Context(), r.project))
			return r
		})
	})
}

func parse(t *testing.T, text string) spec.Config {
	config, _, err := spec.Parse("test.yml", []byte(text))
	require.NoError(t, err)
	return config
}

// applyFleet stores a fleet with a host of two CPU blocks for each server.
func (r *rig) applyFleet(config *spec.Fleet, servers ...*sshtest.Server) []store.Instance {
	kind := api.FleetSSH
	if config.Nodes != nil {
		kind = api.FleetCloud
	}
	done, err := r.Store.EditFleet(r.t.Context(), r.project, config.Name, func(e *store.FleetEdit) error {
		require.NoError(r.t, e.Apply(kind, config))
		for number, server := range servers {
			instance := store.Instance{
				ID: store.NewID(), Project: r.project, Fleet: config.Name, Number: number, Name: config.Name + "-" + strconv.Itoa(number),
				Status: api.InstanceReady, Blocks: 2, BlocksWanted: 2, CreatedAt: store.Now(),
			}
			instance.Facts.V = host.Facts{CPUs: 2, MemoryMiB: 4096}
			require.NoError(r.t, r.Store.SetTarget(&instance, server.Target()))
			require.NoError(r.t, e.Save(instance, ""))
		}
		return nil
	})
	require.NoError(r.t, err)
	return done.Changed
}

// createRun stores a task with some keys, opens its workflow, and returns its first request.
func (r *rig) createRun(keys string) (store.Run, placement.Request) {
	r.runs++
	config := parse(r.t, "type: task\ncommands: [train]\nname: run-"+strconv.Itoa(r.runs)+"\n"+keys).Run
	id := store.NewID()
	run, err := r.Store.CreateRun(r.t.Context(), store.Run{
		ID: id, Project: r.project, Name: config.Name, Type: config.Type, User: "user-1", Priority: config.Priority,
		WorkflowID: wire.RunID(r.project, config.Name, id), SubmittedAt: store.Now(),
	}, config)
	require.NoError(r.t, err)
	_, err = r.Workflows.Temporal.ExecuteWorkflow(r.t.Context(), client.StartWorkflowOptions{ID: run.WorkflowID, TaskQueue: "unserved"}, wire.RunWorkflow)
	require.NoError(r.t, err)
	return run, placement.Request{
		Key: placement.Key{Run: id}, Seq: 1, Priority: config.Priority, Submitted: run.SubmittedAt.Time(), Queued: run.SubmittedAt.Time(),
		User: run.User, Wait: true, Shape: placement.ShapeOf(config, false),
	}
}

func demandOf(request placement.Request) []wire.Demand {
	return []wire.Demand{{Key: request.Key, Seq: request.Seq, Request: &request, PriorityVersion: request.PriorityVersion}}
}

// received lists what a run has been sent by one signal.
func received[T any](r *rig, run store.Run, name wire.Signal[T]) []T {
	var payloads []T
	for events := r.Workflows.Temporal.GetWorkflowHistory(r.t.Context(), run.WorkflowID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(r.t, err)
		if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal.GetSignalName() == string(name) {
			var payload T
			require.NoError(r.t, converter.GetDefaultDataConverter().FromPayloads(signal.GetInput(), &payload))
			payloads = append(payloads, payload)
		}
	}
	return payloads
}

// recoverAt is what a broker of an epoch would start from. An epoch below the present one shuts nobody out.
func (r *rig) recoverAt(epoch int64) *wire.Recovery {
	recovery, err := r.Recover(r.t.Context(), wire.BrokerEpoch{Project: r.project, Epoch: epoch})
	require.NoError(r.t, err)
	return &recovery
}
