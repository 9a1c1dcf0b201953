package readmodel

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

// aPool is aDay with main/lab shared. vision's run has a job on block 3 from hour 6 on, and a lease with no job on block 0.
// The project named outside is in no pool.
func aPool(t *testing.T, database storetest.Database) *store.Store {
	s, db, day := database.Open(t), database.SQL(t), aDay()
	require.NoError(t, s.EnsureProject(t.Context(), "vision"))
	require.NoError(t, s.EnsureProject(t.Context(), "outside"))
	day.Fleets[0].Config = `{"type":"fleet","name":"lab","preemption":true,"health_check":"private-check","env":{"private-name":null},
		"ssh_config":{"user":"private-login","hosts":[{"hostname":"private-host"}]}}`
	day.Fleets = append(day.Fleets, store.Fleet{Name: "private-fleet"}, store.Fleet{Project: "vision", Name: "lab"})
	day.Instances[0].Hostname, day.Instances[0].Message = "private-host", "private-login was refused"
	day.Runs = append(day.Runs, store.Run{ID: "5555", Project: "vision", Name: "guest-run", User: "guest-user", Status: api.RunRunning})
	day.Jobs = append(day.Jobs, store.Job{ID: "e", RunID: "5555", InstanceID: "lab-0", Blocks: blocks(3), GPUs: 1, CreatedAt: hour(6)})
	day.Jobs[0].Status = api.JobFailed
	database.Seed(t, day)
	lease := store.JSON[placement.Lease]{V: placement.Lease{Nodes: []placement.Node{{Host: "lab-0", Blocks: []int{0}}}}}
	db.MustExec(db.Rebind(`INSERT INTO leases (project, id, run_id, replica, seq, body) VALUES ('vision', 1, '5555', 1, 1, ?)`), lease)
	pool := spec.Pool{Name: "campus", Fleets: []string{"main/lab"}, Projects: []spec.PoolProject{{Name: "main"}, {Name: "vision"}}}
	require.NoError(t, s.SetPool(t.Context(), pool, func(spec.Pool, store.PoolParts) error { return nil }))
	return s
}

func TestEachProjectOfAPoolSeesOnlyItsOwnRuns(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := aPool(t, database)
		changed, cancel := s.Subscribe(store.FleetsTopic("vision"))
		defer cancel()
		_, err := s.EditInstance(t.Context(), "lab-0", func(i *store.Instance) (string, error) {
			i.Condition.V.Findings = []condition.Finding{{Fault: host.Fault{Kind: host.FaultCommand, Detail: "private-check printed this"}}}
			return "", nil
		})
		require.NoError(t, err)
		assert.Len(t, changed, 1, "the guest's pages refresh")

		look := func(project, name string) (fleets []api.Fleet, timeline api.Timeline, all string) {
			fleets, err := Fleets(t.Context(), s, project, name)
			require.NoError(t, err)
			timeline, err = Timeline(t.Context(), s, project, name, midnight, store.Now().Time())
			require.NoError(t, err)
			text, err := json.Marshal([]any{fleets, timeline})
			require.NoError(t, err)
			return fleets, timeline, string(text)
		}
		fleets, timeline, all := look("vision", "")
		require.Equal(t, []string{"lab", "main/lab"}, convert(fleets, func(f api.Fleet) string { return f.Name }))
		assert.Equal(t, "main", fleets[1].Owner)
		assert.JSONEq(t, `{"type":"fleet","name":"lab","preemption":true}`, string(fleets[1].Config))
		assert.Equal(t, api.Unhealthy, fleets[1].Instances[0].Health.Status)
		assert.Equal(t, []api.Block{
			{Number: 0, RunID: "5555", Run: "guest-run", User: "guest-user"}, {Number: 1}, {Number: 2, Run: "a run of main"},
			{Number: 3, RunID: "5555", Run: "guest-run", User: "guest-user"},
		}, fleets[1].Instances[0].Blocks)
		require.Len(t, timeline.Lanes, 1)
		assert.Equal(t, "main/lab", timeline.Lanes[0].Fleet)
		assert.Len(t, timeline.Lanes[0].Downtimes, 1)
		assert.Equal(t, []string{"a run of main", "a run of main", "guest-run"}, convert(timeline.Lanes[0].Spans, func(s api.Span) string { return s.Run }))
		assert.NotRegexp(t, `private|train|serve|failed|user-\d`, all)

		fleets, _, all = look("main", "lab")
		assert.Equal(t, 3, fleets[0].Instances[0].BusyBlocks())
		assert.Contains(t, all, "private-check printed this")
		assert.NotRegexp(t, `guest|"5555"`, all)

		fleets, _, _ = look("vision", "main/lab")
		assert.Len(t, fleets, 1)
		for project, names := range map[string][]string{"vision": {"main/private-fleet", "main/cloud", "main/", "/"}, "outside": {"", "main/lab"}} {
			for _, name := range names {
				fleets, timeline, _ = look(project, name)
				assert.Empty(t, fleets, name)
				assert.Empty(t, timeline.Lanes, name)
			}
		}
	})
}

func TestAGuestsJobKeepsItsHostBusy(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := aPool(t, database)
		_, err := s.EditFleet(t.Context(), "main", "lab", func(e *store.FleetEdit) error { return e.RefuseIfBusy(e.Instances[0], "remove") })
		require.ErrorContains(t, err, "cannot remove lab-0 while a run of vision uses it")

		for run, fleet := range map[string]string{"5555": "main/lab", "2": "lab"} {
			jobs, err := s.ListLastJobs(t.Context(), []string{run})
			require.NoError(t, err)
			assert.Equal(t, fleet, jobs[0].Fleet)
		}
	})
}
