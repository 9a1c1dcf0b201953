package readmodel

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func spend(dollars, gpuHours float64) api.Spend {
	return api.Spend{Dollars: dollars, GPUHours: gpuHours}
}

func TestCost(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		database.Seed(t, aDay())
		cost := func(project string, by api.CostGroup, from, to float64) api.Cost {
			cost, err := Cost(t.Context(), s, project, by, hour(from).Time(), hour(to).Time())
			require.NoError(t, err)
			return cost
		}
		for by, want := range map[api.CostGroup][]api.CostLine{
			api.CostByRun: {
				{Name: "train", RunID: "1", User: "user-1", Used: spend(8, 8)},
				{Name: "tune", RunID: "3", User: "user-2", Used: spend(2, 1)},
				{Name: "serve", RunID: "2", User: "user-2", Used: spend(0, 5)},
			},
			api.CostByUser:  {{Name: "user-1", Used: spend(8, 8)}, {Name: "user-2", Used: spend(2, 6)}},
			api.CostByFleet: {{Name: "cloud", Used: spend(10, 5), Idle: spend(14, 7)}, {Name: "lab", Used: spend(0, 9), Idle: spend(0, 31)}},
		} {
			assert.Equal(t, api.Cost{
				From: midnight, To: hour(10).Time(), By: by, Items: want, Used: spend(10, 14), Idle: spend(14, 38), Total: spend(24, 52),
			}, cost("main", by, 0, 10))
		}

		whole := cost("main", api.CostByRun, 0, 10)
		for cut := 0.25; cut < 10; cut += 0.25 {
			before, after := cost("main", api.CostByRun, 0, cut), cost("main", api.CostByRun, cut, 10)
			assert.Equal(t, whole.Used, before.Used.Plus(after.Used), "cut at hour %v", cut)
			assert.Equal(t, whole.Idle, before.Idle.Plus(after.Idle), "cut at hour %v", cut)
		}
		assert.Zero(t, cost("other", api.CostByRun, 0, 10).Total)
	})
}

func TestCSVAddsUpAndHoldsNoFormula(t *testing.T) {
	var out strings.Builder
	require.NoError(t, WriteCostCSV(&out, api.Cost{By: api.CostByRun, Idle: spend(3, 4), Items: []api.CostLine{
		{Name: "=1+1", RunID: "+1", User: " @user", Used: spend(1.5, 2), Busy: api.Busy{MeasuredGPUHours: 2}, Wait: api.Wait{Starts: 3, MedianSeconds: 4, P95Seconds: 5}},
		{Name: `a,"b"`, RunID: "-1", User: "a-b@c"},
	}}))
	assert.Equal(t, `name,run_id,user,used_dollars,used_gpu_hours,idle_dollars,idle_gpu_hours,busy_gpu_hours,measured_gpu_hours,starts,median_wait_seconds,p95_wait_seconds
'=1+1,'+1,' @user,1.500000,2.000000,0.000000,0.000000,0.000000,2.000000,3,4.000000,5.000000
"a,""b""",'-1,a-b@c,0.000000,0.000000,0.000000,0.000000,,0.000000,0,,
(idle),,,0.000000,0.000000,3.000000,4.000000,,0.000000,0,,
`, out.String())
}

func TestBlocksThatARunKeepsAreItsToPayFor(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, day := database.Open(t), aDay()
		day.Jobs[3].KeptFrom, day.Jobs[3].KeptUntil = hour(7), hour(7.5)
		day.Jobs[0].KeptFrom = hour(9)
		database.Seed(t, day)
		cost, err := Cost(t.Context(), s, "main", api.CostByRun, midnight, hour(10).Time())
		require.NoError(t, err)
		assert.Equal(t, []api.Spend{spend(8, 10), spend(3, 1.5)}, []api.Spend{cost.Items[0].Used, cost.Items[1].Used})
		assert.Equal(t, spend(24, 52), cost.Total)
		assert.Equal(t, spend(3, 1.5), jobOf(store.ListedJob{Job: day.Jobs[3]}).Spend(hour(10).Time()))
	})
}

func TestChangingAHostsGPUsLeavesItsPastIdleHours(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, now := database.Open(t), time.Now().Truncate(time.Second)
		day := aDay()
		day.Instances[0].CreatedAt = store.At(now.Add(-2 * time.Hour))
		database.Seed(t, storetest.Rows{Fleets: day.Fleets[:1], Instances: day.Instances[:1]})
		_, err := s.EditInstance(t.Context(), "lab-0", func(i *store.Instance) (string, error) {
			i.Facts.V.GPUs = i.Facts.V.GPUs[:1]
			return "", nil
		})
		require.NoError(t, err)
		idleInHourFrom := func(from time.Time) float64 {
			cost, err := Cost(t.Context(), s, "main", api.CostByFleet, from, from.Add(time.Hour))
			require.NoError(t, err)
			return cost.Idle.GPUHours
		}
		assert.InDelta(t, 4, idleInHourFrom(now.Add(-time.Hour)), 1e-6)
		assert.InDelta(t, 1, idleInHourFrom(now.Add(time.Hour)), 1e-6)
	})
}
