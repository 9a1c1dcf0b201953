package job

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func TestAFleetsEnvReadsOnlyItsProjectsSecrets(t *testing.T) {
	ctx, database := t.Context(), storetest.SQLite(t)
	s := database.Open(t)
	require.NoError(t, s.EnsureAdmin(ctx, "an-admin-token-for-tests"))
	const shared = "looks like ${{ secrets.TOKEN }} and $${{ this }}"
	_, err := s.SetSecret(ctx, store.AdminUser, "main", "TOKEN", shared)
	require.NoError(t, err)
	_, err = s.SetPersonalSecret(ctx, "main", store.AdminUser, "TOKEN", "personal-value")
	require.NoError(t, err)
	run := store.Run{ID: "1", Project: "main", User: store.AdminUser, SubmittedAt: store.Now()}
	database.Seed(t, storetest.Rows{Runs: []store.Run{run}})

	planOn := func(owner string) (*plan, spec.JobContext) {
		p := &plan{
			run: run, own: store.Instance{Project: owner}, order: wire.JobOrder{Nodes: []wire.Node{{}}},
			config: &spec.Run{Env: spec.Env{"RUNS": new("${{ secrets.TOKEN }}"), "BOTH": new("run")}},
			fleet:  &spec.Fleet{Env: spec.Env{"FLEETS": new("${{ secrets.TOKEN }}"), "BOTH": new("${{ secrets.GONE }}")}},
		}
		job, err := NewActivities(&plant.Plant{Store: s}).jobContext(ctx, p)
		require.NoError(t, err)
		return p, job
	}
	p, job := planOn("main")
	require.NoError(t, p.problem)
	expanded, err := p.config.Expand(job)
	require.NoError(t, err)
	require.Equal(t, map[string]string{"RUNS": "personal-value", "FLEETS": shared, "BOTH": "run"}, expanded.Env.Values())
	require.Subset(t, p.masks, []string{"personal-value", shared})

	p, _ = planOn("another")
	require.ErrorContains(t, p.problem, "no secret TOKEN")
}
