package readmodel

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

// sample has a reading for each GPU. A negative one is unknown.
func sample(job string, at store.Micros, percents ...float64) store.UsageSample {
	readings := convert(percents, func(percent float64) store.GPUSample {
		if percent < 0 {
			return store.GPUSample{}
		}
		return store.GPUSample{Percent: &percent}
	})
	return store.UsageSample{JobID: job, SampledAt: at, GPUs: store.JSON[[]store.GPUSample]{V: readings}}
}

// sampleBetween records a sample for each minute, half-way through it.
func sampleBetween(t *testing.T, s *store.Store, job string, from, to float64, percents ...float64) {
	for at := hour(from).Time().Add(30 * time.Second); at.Before(hour(to).Time()); at = at.Add(time.Minute) {
		require.NoError(t, s.RecordUsage(t.Context(), "", sample(job, store.At(at), percents...), 0))
	}
}

func costBetween(t *testing.T, s *store.Store, project string, by api.CostGroup, from, to float64) api.Cost {
	cost, err := Cost(t.Context(), s, project, by, hour(from).Time(), hour(to).Time())
	require.NoError(t, err)
	return cost
}

func lineOf(t *testing.T, cost api.Cost, name string) api.CostLine {
	for _, line := range cost.Items {
		if line.Name == name {
			return line
		}
	}
	require.Failf(t, "no such line", "%s is not among %+v", name, cost.Items)
	return api.CostLine{}
}

func TestBusyTimeOutlastsSamplesAndThePastStays(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, db, day := database.Open(t), database.SQL(t), aDay()
		day.Runs[0].FinishedAt = hour(5)
		day.Jobs[0].StartedAt, day.Jobs[0].FinishedAt, day.Jobs[2].StartedAt = hour(1), 0, hour(5)
		database.Seed(t, day)

		sampleBetween(t, s, "a", 1, 1.6, 100, 50)
		midway := costBetween(t, s, "main", api.CostByRun, 0, 1.6) // which is inside a step
		sampleBetween(t, s, "a", 1.5, 2, 100, 50)                  // some of them again
		sampleBetween(t, s, "a", 2, 3, 20, -1)
		sampleBetween(t, s, "c", 5, 5.1, -1)
		db.MustExec(db.Rebind(`UPDATE jobs SET finished_at = ? WHERE id = 'a'`), hour(3))
		assert.Equal(t, midway, costBetween(t, s, "main", api.CostByRun, 0, 1.6))

		whole := costBetween(t, s, "main", api.CostByRun, 0, 10)
		train := lineOf(t, whole, "train")
		assert.InDelta(t, 1.5+0.2, train.Busy.GPUHours, 0.02)
		assert.InDelta(t, 2+1, train.Busy.MeasuredGPUHours, 0.02, "of the 8 that it held")
		assert.Equal(t, train.Busy, whole.Busy)
		assert.Zero(t, lineOf(t, whole, "serve").Busy, "its GPU does not say")
		assert.Zero(t, lineOf(t, whole, "tune").Busy, "it was never sampled")

		before, after := costBetween(t, s, "main", api.CostByUser, 0, 2), costBetween(t, s, "main", api.CostByUser, 2, 10)
		percent, _ := before.Busy.Percent()
		assert.InDelta(t, 75, percent, 1e-9)
		assert.InDelta(t, whole.Busy.GPUHours, before.Busy.GPUHours+after.Busy.GPUHours, 1e-9)
		short := costBetween(t, s, "main", api.CostByRun, 1.49, 1.51)
		assert.InDelta(t, 0.75*short.Used.GPUHours, short.Busy.GPUHours, 1e-9, "never busier than held")

		expired, err := s.ExpireRuns(t.Context(), hour(9), 10)
		require.NoError(t, err)
		require.Equal(t, 1, expired)
		require.NoError(t, s.ExpireHistory(t.Context(), store.Now()))
		assert.Equal(t, whole, costBetween(t, s, "main", api.CostByRun, 0, 10))
	})
}

func TestTimeWithoutSamplesIsNotMeasured(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, day := database.Open(t), aDay()
		day.Jobs[2].StartedAt = hour(5)
		database.Seed(t, day)
		// It ties up a GPU that it was not given, and berthd was down for four hours.
		require.NoError(t, s.RecordUsage(t.Context(), "", sample("c", hour(9)), 0))
		assert.Equal(t, api.Busy{MeasuredGPUHours: 0.25}, costBetween(t, s, "main", api.CostByRun, 0, 10).Busy)
	})
}

func TestWaitsTagsAndSweeps(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, day := database.Open(t), aDay()
		tagged := func(team string) store.JSON[store.Tagged] {
			return store.JSON[store.Tagged]{V: store.Tagged{Tags: map[string]string{"team": team}}}
		}
		day.Jobs[0].Tagged, day.Jobs[1].Tagged = tagged("red"), tagged("blue")
		day.Jobs[0].QueuedAt = hour(0)
		day.Runs = append(day.Runs, store.Run{ID: "5", Name: "grid", User: "user-3", Points: 20})
		for i := range 20 {
			id := store.NewID()
			day.Runs = append(day.Runs, store.Run{ID: id, Name: "point", User: "user-3", SweepID: "5", PointIndex: i, Status: api.RunDone})
			day.Jobs = append(day.Jobs, store.Job{
				ID: id, RunID: id, InstanceID: "lab-0", GPUs: 1, Tagged: tagged("red"),
				QueuedAt: hour(8) - store.Micros(i+1)*1e6, CreatedAt: hour(8), FinishedAt: hour(8.25),
			})
		}
		database.Seed(t, day)

		byRun := costBetween(t, s, "main", api.CostByRun, 0, 10)
		assert.Len(t, byRun.Items, 4)
		assert.Equal(t, api.CostLine{
			Name: "grid", RunID: "5", User: "user-3", Used: spend(0, 5), Wait: api.Wait{Starts: 20, MedianSeconds: 10.5, P95Seconds: 19},
		}, lineOf(t, byRun, "grid"))
		assert.Equal(t, api.Wait{Starts: 21, MedianSeconds: 11, P95Seconds: 20}, byRun.Wait)
		assert.Equal(t, api.Wait{Starts: 1, MedianSeconds: 3600, P95Seconds: 3600}, costBetween(t, s, "main", api.CostByUser, 0, 8).Wait)
		assert.Equal(t, []api.CostLine{
			{Name: "blue", Used: spend(8, 4)}, {Name: "(none)", Used: spend(2, 6)}, {Name: "red", Used: spend(0, 9), Wait: byRun.Wait},
		}, costBetween(t, s, "main", "tag:team", 0, 10).Items)
	})
}

func TestAGuestPaysForItsJobsAndTheOwnerForIdleTime(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := aPool(t, database)
		assert.Equal(t, []api.CostLine{{Name: "main/lab", Used: spend(0, 4)}}, costBetween(t, s, "vision", api.CostByFleet, 0, 10).Items)
		assert.Equal(t, api.CostLine{Name: "lab", Used: spend(0, 9), Idle: spend(0, 27)}, lineOf(t, costBetween(t, s, "main", api.CostByFleet, 0, 10), "lab"))
		assert.Equal(t, []string{"user-1", "user-2"}, convert(costBetween(t, s, "main", api.CostByUser, 0, 10).Items, func(l api.CostLine) string { return l.Name }))
		all := costBetween(t, s, "vision", api.CostByProject, 0, 10)
		assert.Equal(t, []api.CostLine{{Name: "main", Used: spend(10, 14), Idle: spend(14, 34)}, {Name: "vision", Used: spend(0, 4)}}, all.Items)
		assert.Equal(t, spend(24, 52), all.Total, "which is all of the machines' time")
	})
}

func TestUtilizationIsOfTheGPUsWhoseUseIsKnown(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := aPool(t, database)
		utilization := func(project string) map[string]float64 {
			state, err := Gauges(t.Context(), s, project)
			require.NoError(t, err)
			return state.Utilization
		}
		for _, reading := range []store.UsageSample{sample("c", hour(5), 10), sample("e", store.Now()-1e6, 30), sample("e", store.Now(), 75)} {
			require.NoError(t, s.RecordUsage(t.Context(), "", reading, 0))
		}
		assert.Equal(t, map[string]float64{"lab-0": 0.25}, utilization("main"), "a guest's GPU, two free ones, and one whose sample is old")
		assert.Empty(t, utilization("vision"))
	})
}
