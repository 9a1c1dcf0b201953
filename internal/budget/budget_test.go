package budget_test

import (
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/budget"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/pgtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

func TestMain(m *testing.M) { m.Run(); pgtest.StopShared() }

const project = storetest.Project

// noon is on a Wednesday, the 12th, and after the start of virtual time.
var noon = time.Date(2000, 1, 12, 12, 0, 0, 0, time.UTC)

type rig struct {
	*store.Store
	storetest.Database
	t *testing.T
}

// atNoon runs a test in virtual time on each database.
func atNoon(t *testing.T, test func(*testing.T, rig)) {
	storetest.EachDatabase(t, func(t *testing.T, d storetest.Database) {
		db := d.Open(t) // outside, since a wait on a socket would keep virtual time from passing
		d.Seed(t, storetest.Rows{Instances: []store.Instance{{ID: "own", Fleet: "lab", CreatedAt: 1}}})
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(noon))
			test(t, rig{db, d, t})
		})
	})
}

func hoursAgo(hours float64) store.Micros {
	return store.At(noon.Add(-time.Duration(hours * float64(time.Hour))))
}

// ran seeds a job, and a run that ended with it.
func (r rig) ran(project, user string, job store.Job) {
	job.ID, job.RunID, job.InstanceID = store.NewID(), store.NewID(), "own"
	run := store.Run{ID: job.RunID, Name: "run-" + job.RunID, Project: project, User: user, FinishedAt: max(job.FinishedAt, job.KeptUntil)}
	r.Seed(r.t, storetest.Rows{Runs: []store.Run{run}, Jobs: []store.Job{job}})
}

func (r rig) apply(budgets ...spec.Budget) {
	require.NoError(r.t, r.SetPolicy(r.t.Context(), project, spec.Policy{Type: spec.TypePolicy, Budgets: budgets}))
	require.NoError(r.t, budget.Review(r.t.Context(), r.Store, project))
}

func (r rig) rules() store.ProjectRules {
	rules, err := r.ProjectRules(r.t.Context(), project)
	require.NoError(r.t, err)
	return rules
}

func (r rig) column(query string) (texts []string) {
	db := r.SQL(r.t)
	require.NoError(r.t, db.Select(&texts, query))
	require.NoError(r.t, db.Close())
	return texts
}

func TestSpendFollowsTheCalendarAndIsCarriedForward(t *testing.T) {
	atNoon(t, func(t *testing.T, r rig) {
		require.NoError(t, r.EnsureProject(t.Context(), "vision"))
		r.Seed(t, storetest.Rows{Instances: []store.Instance{
			{ID: "idle", Number: 1, Price: 2, RentedAt: hoursAgo(36)},
			{ID: "from-december", Number: 2, Price: 1, RentedAt: hoursAgo(400), TerminatedAt: hoursAgo(266)},
			{ID: "never-had", Number: 3, Price: 50},
			{ID: "theirs", Project: "vision", Price: 50, RentedAt: hoursAgo(5)},
		}})
		r.ran(project, "user-1", store.Job{GPUs: 2, Price: 1, CreatedAt: hoursAgo(14)})
		r.ran(project, "user-2", store.Job{GPUs: 1, CreatedAt: hoursAgo(62), FinishedAt: hoursAgo(58), KeptFrom: hoursAgo(58), KeptUntil: hoursAgo(57)})
		r.ran("vision", "user-1", store.Job{GPUs: 8, CreatedAt: hoursAgo(3)}) // a guest on main's host
		r.apply(spec.Budget{Period: spec.PeriodMonth, Dollars: 100}, spec.Budget{Period: spec.PeriodDay, GPUHours: 50},
			spec.Budget{Period: spec.PeriodWeek, PerUser: true, GPUHours: 20}, spec.Budget{Period: spec.PeriodDay, PerUser: true, Dollars: 12.5})

		lines, err := budget.Report(t.Context(), r.Store, project)
		require.NoError(t, err)
		var shown []string
		for _, b := range lines {
			shown = append(shown, fmt.Sprintf("%s %q: %.1f, %.1f by %s, spent %t, out %s", b.Name, b.User, b.Used, b.Forecast, b.Resets.Format("Jan 2"), b.Spent, b.RunsOut.Round(time.Minute).Format("2 15:04")))
		}
		require.Equal(t, []string{
			`$100 a month "": 82.0, 1018.0 by Feb 1, spent false, out 12 21:00`,
			`50 GPU-hours a day "": 24.0, 48.0 by Jan 13, spent false, out 1 00:00`,
			`20 GPU-hours a week "user-1": 28.0, 154.0 by Jan 17, spent true, out 1 00:00`,
			`20 GPU-hours a week "user-2": 3.0, 3.0 by Jan 17, spent false, out 1 00:00`,
			`$12.5 a day "user-1": 12.0, 24.0 by Jan 13, spent false, out 12 12:30`,
		}, shown)
	})
}

func TestEachThresholdIsAnnouncedOnceAPeriodByHoweverManyProcesses(t *testing.T) {
	atNoon(t, func(t *testing.T, r rig) {
		require.NoError(t, r.SetNotifications(t.Context(), []store.Notification{{Project: project, Name: "team", Events: []api.MessageEvent{api.EventBudget}}}))
		r.ran(project, "user-1", store.Job{GPUs: 1, CreatedAt: hoursAgo(0)})
		daily := spec.Budget{Period: spec.PeriodDay, PerUser: true, GPUHours: 1, Stop: true}
		r.apply(daily)
		watchers := []*budget.Watcher{{Store: r.Store}, {Store: r.Store}}
		checkAfter := func(d time.Duration) {
			time.Sleep(d)
			var all sync.WaitGroup
			for _, w := range watchers {
				all.Go(func() {
					_, err := w.Check(t.Context())
					assert.NoError(t, err)
				})
			}
			all.Wait()
		}
		events := func() []string { return r.column(`SELECT message FROM events ORDER BY id`) }
		epoch := func() []string { return r.column(`SELECT broker_epoch FROM projects`) }

		for range 47 {
			checkAfter(time.Minute)
		}
		require.Empty(t, events())
		before := epoch()
		for range 12 {
			checkAfter(time.Minute)
		}
		require.Len(t, events(), 1)
		require.Equal(t, before, epoch(), "a warning is nothing to the broker")

		checkAfter(66 * time.Second)
		require.Equal(t, []placement.SpentBudget{{User: "user-1", Stop: true, Name: "1 GPU-hours a day", Resets: noon.Add(12 * time.Hour)}}, r.rules().Spent.V)
		before, watchers[0] = epoch(), &budget.Watcher{Store: r.Store} // a restart
		checkAfter(time.Hour)
		require.Equal(t, before, epoch())
		require.Len(t, events(), 2)
		require.Equal(t, "User user-1 of project main has used 100% of the budget of 1 GPU-hours a day. Used so far: 1.00 GPU-hours. "+
			"It resets on 13 Jan 2000 at 00:00 UTC. Until then, jobs that draw on it are interrupted and do not start.", events()[1])

		checkAfter(10 * time.Hour)
		require.Empty(t, r.rules().Spent.V, "the day is over")
		checkAfter(time.Hour)
		require.Len(t, events(), 3, "80% is not announced along with 100%")
		require.Len(t, r.column(`SELECT message FROM deliveries WHERE message LIKE '%"unit":"gpu_hours"%'`), 3)
	})
}

func TestRaisingOrRemovingABudgetUnblocksAndASlowProcessCannotUndoThat(t *testing.T) {
	atNoon(t, func(t *testing.T, r rig) {
		r.ran(project, "user-1", store.Job{GPUs: 1, CreatedAt: hoursAgo(2)})
		for _, next := range [][]spec.Budget{{{Period: spec.PeriodDay, GPUHours: 10}}, nil} {
			r.apply(spec.Budget{Period: spec.PeriodDay, GPUHours: 1})
			old := r.rules()
			require.Len(t, old.Spent.V, 1)
			r.apply(next...)
			stored, err := r.SetSpentBudgets(t.Context(), old, old.Spent.V, nil)
			require.NoError(t, err)
			require.False(t, stored)
			require.Empty(t, r.rules().Spent.V)
		}
	})
}

func TestAJobWhoseEndIsHeardOfLateSpendsNothing(t *testing.T) {
	atNoon(t, func(t *testing.T, r rig) {
		r.ran(project, "user-1", store.Job{GPUs: 1, CreatedAt: hoursAgo(0.95)})
		r.apply(spec.Budget{Period: spec.PeriodDay, GPUHours: 1})
		watcher := budget.Watcher{Store: r.Store}
		_, err := watcher.Check(t.Context())
		require.NoError(t, err)
		r.column(`UPDATE jobs SET finished_at = created_at + 1`)
		r.ran(project, "user-1", store.Job{GPUs: 4, CreatedAt: hoursAgo(0)})
		time.Sleep(2 * time.Minute)
		_, err = watcher.Check(t.Context())
		require.NoError(t, err)
		require.Empty(t, r.rules().Spent.V)
	})
}

// BenchmarkCheck has 100,000 jobs that have ended this month, 10,000 runs that wait and 1,000 that run.
func BenchmarkCheck(b *testing.B) {
	database := storetest.SQLite(b)
	db := database.Open(b)
	from, _ := spec.PeriodMonth.Around(time.Now())
	rows := storetest.Rows{Instances: []store.Instance{{ID: "own"}}}
	for i := range 111_000 {
		id := strconv.Itoa(i)
		run, job := store.Run{ID: id, Name: "run-" + id, User: "user-" + strconv.Itoa(i%200)}, store.Job{ID: id, RunID: id, InstanceID: "own", GPUs: 1}
		if i < 100_000 {
			job.CreatedAt, job.FinishedAt = store.At(from), store.At(from)+1
			run.Status, run.FinishedAt = api.RunDone, job.FinishedAt
		}
		if rows.Runs = append(rows.Runs, run); i < 101_000 {
			rows.Jobs = append(rows.Jobs, job)
		}
	}
	database.Seed(b, rows)
	watcher := budget.Watcher{Store: db}
	check := func(b *testing.B) {
		for b.Loop() {
			_, err := watcher.Check(b.Context())
			require.NoError(b, err)
		}
	}
	b.Run("no-budget", check)
	require.NoError(b, db.SetPolicy(b.Context(), project, spec.Policy{Budgets: []spec.Budget{{Period: spec.PeriodMonth, PerUser: true, GPUHours: 1e6}}}))
	_, err := watcher.Check(b.Context())
	require.NoError(b, err)
	b.Run("recent-jobs", check)
	b.Run("whole-month", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, budget.Review(b.Context(), db, project))
		}
	})
}
