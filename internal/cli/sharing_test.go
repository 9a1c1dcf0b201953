package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
)

func TestShareListsProjectsAndThenUsers(t *testing.T) {
	share := api.Share{
		HalfLifeSeconds: 86400, Pool: "campus",
		Projects: []api.Standing{{Name: "vision", Weight: 2, RecentGPUHours: 3, Quota: new(0)}, {Name: "main", Weight: 1, RecentGPUHours: 40, GPUs: 8, Waiting: 12}},
		Users:    []api.Standing{{Name: "user-1", Weight: 0.5, RecentGPUHours: 40, GPUs: 8, Waiting: 12}},
	}
	require.Equal(t, `
PROJECT  WEIGHT  RECENT GPU-HOURS  GPUS  QUOTA  WAITING
vision   2       3.00              0     0      0
main     1       40.00             8     -      12

USER    WEIGHT  RECENT GPU-HOURS  GPUS  WAITING
user-1  0.5     40.00             8     12
`, drawn(func(p *page) { drawShare(p, share) }))
}

func TestShareClaimsNothingAboutThePastWithoutFairShare(t *testing.T) {
	var p page
	drawShare(&p, api.Share{})
	require.Contains(t, p.notes, "Nobody has a run under way.")
}

func TestABudgetShowsAsFullOnlyOnceItIsSpent(t *testing.T) {
	resets := noon.Add(12 * time.Hour)
	text := drawn(func(p *page) {
		drawBudgets(p, api.List[api.Budget]{Items: []api.Budget{
			{Name: "$100 a day", Unit: api.UnitDollars, Limit: 100, Used: 99.9, Forecast: 200, Resets: resets, RunsOut: noon},
			{Name: "8 GPU-hours a day", User: "user-1", Unit: api.UnitGPUHours, Limit: 8, Used: 8, Spent: true, Stop: true, Resets: resets},
		}})
	})
	require.Contains(t, text, "$99.90 (99%)  $200.00   "+clock(resets)+"  runs out at "+clock(noon))
	require.Contains(t, text, "8.00 (100%)   8.00      "+clock(resets)+"  spent, stops jobs")
}

func TestCostLeavesOutWhatWasNotMeasured(t *testing.T) {
	busy, wait := api.Busy{GPUHours: 3, MeasuredGPUHours: 4}, api.Wait{Starts: 2, MedianSeconds: 90, P95Seconds: 7200}
	cost := api.Cost{
		From: noon, To: noon, By: "tag:team", Used: api.Spend{GPUHours: 6}, Total: api.Spend{GPUHours: 6}, Busy: busy, Wait: wait,
		Items: []api.CostLine{{Name: "vision", Used: api.Spend{GPUHours: 5}, Busy: busy, Wait: wait}, {Name: "(none)", Used: api.Spend{GPUHours: 1}}},
	}
	require.Equal(t, `
TAG team  GPU-HOURS  BUSY        COST   MEDIAN WAIT  P95 WAIT
vision    5.00       3.00 (75%)  $0.00  1m           2h
(none)    1.00       -           $0.00

From `+clock(noon)+` to `+clock(noon)+`:
Used   6.00 GPU-hours  $0.00
Idle   0.00 GPU-hours  $0.00
Total  6.00 GPU-hours  $0.00
Busy for 3.00 GPU-hours (75%) of the 4.00 that were measured.
Of 2 starts, half waited at most 1m, and 95% at most 2h.
`, drawn(func(p *page) { drawCost(p, cost) }))
}
