package control

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

func (r rig) pool(keys string) (api.Pool, error) {
	return r.ApplyPool(r.t.Context(), r.parse("type: pool, "+keys).Pool)
}

// applyLab applies an SSH fleet whose host is never dialled.
func (r rig) applyLab(name string, config spec.Fleet) error {
	config.Type, config.Name, config.SSHConfig = spec.TypeFleet, name, &spec.SSHConfig{}
	return r.ApplyFleet(r.t.Context(), MainProject, &config)
}

var (
	closed  = spec.Fleet{AllowHostAccess: new(false)}
	withEnv = spec.Fleet{AllowHostAccess: new(false), Env: spec.Env{"TOKEN": new("value")}}
)

func TestABadPoolIsRefusedWhole(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		require.NoError(t, r.applyLab("lab", closed))
		require.NoError(t, r.applyLab("open", spec.Fleet{}))
		require.NoError(t, r.applyLab("secret", withEnv))
		r.database.Seed(t, storetest.Rows{Fleets: []store.Fleet{{Name: "cloud", Kind: api.FleetCloud}, {Name: "gone", DeletedAt: 1}, {Project: "vision", Name: "own"}}})
		first, err := r.pool("name: campus, fleets: [main/lab], projects: [main]")
		require.NoError(t, err)
		require.NotContains(t, first.Warnings[0], "secrets")
		other, err := r.pool("name: other, fleets: [vision/own], projects: [vision], shared_login: true")
		require.NoError(t, err)
		require.Contains(t, other.Warnings[0], "jobs can read each other's secrets")

		const bad = "name: campus, fleets: [main/lab, main/open, main/secret, main/cloud, main/gone], projects: [main, vision, nobody]"
		_, err = r.pool(bad)
		var problems spec.Problems
		require.ErrorAs(t, err, &problems)
		require.Len(t, problems, 6)
		for i, start := range []string{
			"fleets[1]: main/open allows host access", "fleets[2]: main/secret has env", "fleets[3]: main/cloud is a cloud fleet",
			"fleets[4]: there is no fleet", "projects[1]: vision is in the pool other", "projects[2]: there is no project",
		} {
			require.Contains(t, problems[i].String(), start)
		}
		require.Equal(t, err, errorOf(r.Plan(t.Context(), MainProject, serverAdmin, r.parse("type: pool, "+bad), 0)))
		pools, err := r.Pools(t.Context())
		require.NoError(t, err)
		require.Equal(t, []api.Pool{first, other}, pools)
	})
}

func TestNothingGetsRoundAPoolsRules(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		require.NoError(t, r.applyLab("lab", closed))
		_, err := r.pool("name: campus, fleets: [main/lab], projects: [main, vision]")
		require.NoError(t, err)
		r.refused(refusal.Conflict, "no env", r.applyLab("lab", withEnv))
		r.refused(refusal.Conflict, "must keep allow_host_access: false", r.applyLab("lab", spec.Fleet{}))
		r.refused(refusal.Conflict, "take it out of the pool", r.DeleteFleet(ctx, MainProject, "lab", nil))
		r.refused(refusal.Conflict, "is in the pool campus", r.Store.DeleteProject(ctx, "", "vision"))
		for _, err := range []error{
			r.DeleteFleet(ctx, "vision", "main/lab", nil), r.Drain(ctx, "vision", "main/lab", api.InstanceRequest{}),
			r.ApplyFleet(ctx, "vision", &spec.Fleet{Name: "main/lab", SSHConfig: &spec.SSHConfig{}}),
		} {
			r.refused(refusal.Forbidden, "only the admins of its own project", err)
		}
		require.NoError(t, r.Drain(ctx, MainProject, "main/lab", api.InstanceRequest{}))
		require.NoError(t, r.applyLab("lab", closed))

		_, err = r.DeletePool(ctx, "campus")
		require.NoError(t, err)
		r.refused(refusal.NotFound, "no pool", errorOf(r.DeletePool(ctx, "campus")))
		require.NoError(t, r.applyLab("lab", withEnv))
		require.NoError(t, r.Store.DeleteProject(ctx, "", "vision"))
	})
}

func TestAPoolsMaxPriorityBindsAllButServerAdmins(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		require.NoError(t, r.applyLab("lab", closed))
		own, favoured, byServer := r.submit(projectAdmin, r.task("priority: 90")), r.submit(user, r.task("")), r.submit(user, r.task(""))
		require.NoError(t, r.SetPriority(ctx, favoured, projectAdmin, 90))
		require.NoError(t, r.SetPriority(ctx, byServer, serverAdmin, 90))
		_, err := r.pool("name: campus, fleets: [main/lab], projects: [{name: main, max_priority: 80}]")
		require.NoError(t, err)
		require.Equal(t, []int{80, 80, 90}, []int{r.now(own).Priority, r.now(favoured).Priority, r.now(byServer).Priority})

		const limit = "the max_priority that the pool campus gives project main"
		r.refused(refusal.Forbidden, limit, errorOf(r.Submit(ctx, MainProject, projectAdmin, r.task("priority: 81"), "")))
		r.refused(refusal.Forbidden, limit, r.SetPriority(ctx, r.now(own), projectAdmin, 81))
		r.submit(serverAdmin, r.task("priority: 100"))
	})
}
