package control

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/testkit/pgtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

func TestMain(m *testing.M) { m.Run(); pgtest.StopShared() }

// noWorkers is a Temporal that takes workflows and signals, and runs nothing.
type noWorkers struct{ client.Client }

func (noWorkers) SignalWorkflow(context.Context, string, string, string, any) error { return nil }

func (noWorkers) SignalWithStartWorkflow(context.Context, string, string, any, client.StartWorkflowOptions, any, ...any) (client.WorkflowRun, error) {
	return nil, nil
}

func (noWorkers) ExecuteWorkflow(context.Context, client.StartWorkflowOptions, any, ...any) (client.WorkflowRun, error) {
	return nil, nil
}

var (
	user         = Actor{User: "user-1"}
	projectAdmin = Actor{User: "lead"}
	serverAdmin  = Actor{User: "root", Admin: true}
)

type rig struct {
	*Service
	database storetest.Database
	t        *testing.T
}

// onEachDatabase has the projects main and vision. The three actors are those of main.
func onEachDatabase(t *testing.T, test func(*testing.T, rig)) {
	storetest.EachDatabase(t, func(t *testing.T, d storetest.Database) {
		db := d.Open(t)
		require.NoError(t, db.EnsureProject(t.Context(), "vision"))
		for actor, role := range map[Actor]api.Role{user: api.RoleUser, projectAdmin: api.RoleAdmin, serverAdmin: api.RoleUser} {
			require.NoError(t, db.CreateUser(t.Context(), "", store.User{Name: actor.User, Admin: actor.Admin}, store.MintToken(actor.User, store.TokenAPI, "first", 0)))
			require.NoError(t, db.SetMember(t.Context(), "", MainProject, store.Member{User: actor.User, Role: role}))
		}
		service := New(Config{Plant: &plant.Plant{Store: db, Workflows: &signals.Client{Temporal: noWorkers{}, BrokerOf: db.BrokerOf}}})
		service.arriving = make(arrivals, 1000) // no run ever reports
		test(t, rig{service, d, t})
	})
}

// parse reads the keys of a configuration in YAML's flow style.
func (r rig) parse(keys string) spec.Config {
	r.t.Helper()
	config, _, err := spec.Parse("", []byte("--- {"+keys+"}"))
	require.NoError(r.t, err)
	return config
}

func (r rig) task(keys string) *spec.Run {
	return r.parse("type: task, commands: [train], " + keys).Run
}

func (r rig) policy(keys string) {
	r.t.Helper()
	_, err := r.ApplyPolicy(r.t.Context(), MainProject, r.parse("type: policy, "+keys).Policy)
	require.NoError(r.t, err)
}

func (r rig) submit(actor Actor, config *spec.Run) store.Run {
	r.t.Helper()
	run, err := r.Submit(r.t.Context(), MainProject, actor, config, "")
	require.NoError(r.t, err)
	return run
}

// now reads a run again.
func (r rig) now(run store.Run) store.Run {
	run, err := r.Store.Run(r.t.Context(), run.ID)
	require.NoError(r.t, err)
	return run
}

func (r rig) maxDuration(run store.Run) string {
	revision, err := r.Store.LatestRevision(r.t.Context(), run.ID)
	require.NoError(r.t, err)
	return revision.Config.MaxDurationOrDefault().String()
}

// set changes columns of a run as its workflow would.
func (r rig) set(run store.Run, assignments string) store.Run {
	r.database.SQL(r.t).MustExec(`UPDATE runs SET ` + assignments + ` WHERE id = '` + run.ID + `'`)
	return r.now(run)
}

func (r rig) refused(kind refusal.Kind, words string, err error) {
	r.t.Helper()
	require.ErrorContains(r.t, err, words)
	require.Equal(r.t, kind, refusal.KindOf(err))
}

func errorOf[T any](_ T, err error) error { return err }
