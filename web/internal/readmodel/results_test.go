package readmodel

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

// seedSweep stores a sweep whose points have all ended, each with its results as JSON.
func seedSweep(t testing.TB, points int, results func(index int) string) (*store.Store, store.Run) {
	database := storetest.SQLite(t)
	s, sweep := database.Open(t), store.Run{ID: "1", Name: "lr", Points: points, Config: `{"type":"task","sweep":{"grid":{"seed":"0..9"}}}`}
	runs := []store.Run{sweep}
	for i := range points {
		run := store.Run{Name: fmt.Sprint("lr_", i), Status: api.RunDone, SweepID: sweep.ID, PointIndex: i}
		run.Params.V = spec.Params{"seed": fmt.Sprint(i)}
		require.NoError(t, run.Results.Scan(results(i)))
		runs = append(runs, run)
	}
	database.Seed(t, storetest.Rows{Runs: runs})
	return s, sweep
}

func TestPagesOfResultsAgreeWithAPlainSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	losses, want := make([]int, 2*pointsAtOnce+7), []int{}
	s, sweep := seedSweep(t, len(losses), func(i int) string {
		losses[i], want = random.IntN(300)-150, append(want, i)
		return fmt.Sprintf(`{"loss": %d}`, losses[i])
	})
	slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(losses[b], losses[a]) })
	for _, page := range [][2]int{{0, 10}, {240, 10}, {7, 1000}} {
		table, err := Results(t.Context(), s, sweep, Order{By: "loss", Descending: true}, page[0], page[1], nil)
		require.NoError(t, err)
		assert.Equal(t, len(losses), table.Total)
		assert.Equal(t, want[page[0]:][:page[1]], convert(table.Items, func(row api.ResultsRow) int { return row.Index }), page)
	}
}

func TestColumnsAreBoundedWhenEachPointInventsItsOwn(t *testing.T) {
	s, sweep := seedSweep(t, maxKeys/2+1, func(i int) string { return fmt.Sprintf(`{"a%d": 1, "b%[1]d": 1}`, i) })
	table, err := Results(t.Context(), s, sweep, Order{}, 0, 1, nil)
	require.NoError(t, err)
	assert.Len(t, table.Keys, maxKeys)
	var written strings.Builder
	require.ErrorContains(t, WriteResultsCSV(t.Context(), s, &written, sweep, Order{}), "too many columns")
	assert.Empty(t, written.String())
}

// BenchmarkResults sorts 100,000 points of five results. held-MB is how much the heap has grown when the last point is read.
func BenchmarkResults(b *testing.B) {
	const points = 100_000
	s, sweep := seedSweep(b, points, func(i int) string {
		return fmt.Sprintf(`{"loss": %g, "accuracy": %g, "steps": %d, "seconds": 12.5, "note": "converged"}`, rand.Float64(), rand.Float64(), i)
	})
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	for name, offset := range map[string]int{"first-page": 0, "last-page": points - 100} {
		b.Run(name, func(b *testing.B) {
			before, held := heap(), 0.0
			for b.Loop() {
				_, err := Results(b.Context(), s, sweep, Order{By: "loss"}, offset, 100, func(row api.ResultsRow) {
					if row.Index == points-1 {
						held = heap() - before
					}
				})
				require.NoError(b, err)
			}
			b.ReportMetric(held, "held-MB")
		})
	}
	b.Run("csv", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, WriteResultsCSV(b.Context(), s, io.Discard, sweep, Order{By: "loss"}))
		}
	})
}
