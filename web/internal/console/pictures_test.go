package console

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func TestTilesJoinOnlyNeighboursOfOneRun(t *testing.T) {
	var host hostView
	for number, run := range "aa..ab.........ccc" {
		host.Blocks = append(host.Blocks, api.Block{Number: number, RunID: strings.Trim(string(run), ".")})
	}
	var held [][]string
	for _, row := range host.Rows() {
		var labels []string
		for _, tile := range row {
			if tile.RunID != "" {
				labels = append(labels, tile.RunID+": "+tile.Label())
			}
		}
		held = append(held, labels)
	}
	require.Equal(t, [][]string{{"a: Blocks 0 to 1", "a: Block 4", "b: Block 5", "c: Block 15"}, {"c: Blocks 16 to 17"}}, held)
}

func TestRunsShareAHueOnlyOnceAllAreTakenAndNotWithOneThatStillRuns(t *testing.T) {
	lane := api.Lane{Spans: []api.Span{{RunID: "long", Start: noon}}}
	for i := range 5 * hues {
		start := noon.Add(time.Duration(i+1) * time.Minute)
		lane.Spans = append(lane.Spans, api.Span{RunID: fmt.Sprint(i), Start: start, End: start.Add(time.Second)})
	}
	p := paletteOf([]api.Lane{lane})
	for first := 1; first < 4*hues; first++ {
		seen := map[int]bool{p.Hue("long"): true}
		for _, span := range lane.Spans[first : first+hues-1] {
			seen[p.Hue(span.RunID)] = true
		}
		require.Len(t, seen, hues)
	}
}

func TestCapacityCountsTheGPUsOfBusyBlocks(t *testing.T) {
	var total capacity
	total.add(api.Instance{GPUCount: 8, Price: 2, Blocks: []api.Block{{RunID: "a"}, {}}})
	total.add(api.Instance{GPUCount: 8, Price: 3}) // still booting: billed, but without blocks
	require.Equal(t, capacity{Blocks: 2, BusyBlocks: 1, GPUs: 8, BusyGPUs: 4, Price: 5}, total)
}

func TestBarsStayInsideTheirLane(t *testing.T) {
	s := scale{noon, noon.Add(time.Hour)}
	lane := s.lane(api.Lane{Blocks: 2, Spans: []api.Span{
		{Blocks: []int{3, 0, 1}, Start: noon.Add(-time.Hour), End: noon.Add(15 * time.Minute)},
		{Blocks: []int{2}, Start: noon.Add(30 * time.Minute)},
		{Blocks: []int{0}, Start: s.to, End: s.to},
	}}, &palette{})
	var boxes [][4]float64
	for _, b := range slices.Concat(lane.Bars, lane.Marks) {
		boxes = append(boxes, [4]float64{b.X, b.Width, b.Y / blockHeight, b.Height / blockHeight})
	}
	require.Equal(t, [][4]float64{{0, 25, 0, 2}, {0, 25, 3, 1}, {50, 50, 2, 1}, {99.99, 0.01, 0, 1}}, boxes)
	require.Len(t, lane.Marks, 1)
	require.EqualValues(t, 4*blockHeight, lane.Height)
}

func TestEveryPeriodHasAReadableNumberOfTicks(t *testing.T) {
	for _, p := range timelinePeriods {
		ticks := scale{noon.Add(-p.length), noon}.ticks()
		require.True(t, len(ticks) >= 4 && len(ticks) <= 8, "%s has %d ticks", p.name, len(ticks))
	}
}

func TestChartsScaleToThePeakAndSkipFailedGPUReadings(t *testing.T) {
	charts := usageCharts([]api.UsageSample{
		{Time: noon, CPUPercent: 100, GPUs: []api.GPUUsage{{Percent: 100}, {Percent: 50}}},
		{Time: noon.Add(time.Minute), CPUPercent: 300},
		{Time: noon.Add(2 * time.Minute), CPUPercent: 200, GPUs: []api.GPUUsage{{Percent: 80}, {Percent: 40}}},
	})
	require.Len(t, charts, 4)
	gpu, cpu := charts[0], charts[2]
	require.Equal(t, "60%, mean of 2", gpu.Latest)
	require.Equal(t, "0,50.0 1000,60.0", gpu.Traces[1].Points)
	require.Equal(t, "4", cpu.Top)
	require.Equal(t, "0,75.0 500,25.0 1000,50.0", cpu.Traces[0].Points)
}

func TestChartsOfFewSamples(t *testing.T) {
	require.Empty(t, usageCharts(nil))
	charts := usageCharts([]api.UsageSample{{Time: noon, CPUPercent: 50}})
	require.Len(t, charts, 2, "a job without GPUs has no charts of them")
	require.Equal(t, "0,50.0 1000,50.0", charts[0].Traces[0].Points)
	charts = usageCharts([]api.UsageSample{{Time: noon, GPUs: []api.GPUUsage{{Unmeasured: true}}}})
	require.Equal(t, "GPU memory", charts[0].Title, "a GPU that reports no load is not drawn as idle")
}

func TestFigures(t *testing.T) {
	require.Equal(t, []string{"$0.00", "$0.37", "$0.375", "$1,234.50"}, []string{price(0), price(0.37), price(0.375), price(1234.5)})
	require.Equal(t, []string{"512 MB", "1.5 GB", "80 GB"}, []string{gigabytes(0.5), gigabytes(1.52), gigabytes(79.6)})
	for length, want := range map[time.Duration]string{-time.Second: "0s", 61 * time.Second: "1m 1s", time.Hour: "1h 0m", 49 * time.Hour: "2d 1h"} {
		require.Equal(t, want, elapsed(noon, noon.Add(length)))
	}
}
