package console

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// maxChartPoints bounds a trace; more samples than this are averaged.
const maxChartPoints = 160

// chart is one measure of a job over time, drawn in a box of 1000 by 100.
type chart struct {
	Title, Latest, Peak, Top string
	From, To                 time.Time
	Traces                   []trace
}

type trace struct {
	Label, Points string
	Hue           int
}

// measure says how to read and write one kind of value.
type measure struct {
	title  string
	perGPU bool
	// floor is the least that the top of the scale may be.
	floor  float64
	read   func(sample api.UsageSample, gpu int) float64
	format func(float64) string
	// lacks, if set, picks the readings that do not have this measure.
	lacks func(api.GPUUsage) bool
}

const gigabyte = 1 << 30

var measures = []measure{
	{
		title: "GPU", perGPU: true, floor: 100,
		read:   func(s api.UsageSample, gpu int) float64 { return s.GPUs[gpu].Percent },
		format: func(percent float64) string { return fmt.Sprintf("%.0f%%", percent) },
		lacks:  func(gpu api.GPUUsage) bool { return gpu.Unmeasured },
	},
	{
		title: "GPU memory", perGPU: true, floor: 1, format: gigabytes,
		read: func(s api.UsageSample, gpu int) float64 { return float64(s.GPUs[gpu].MemoryBytes) / gigabyte },
	},
	{
		title: "CPU cores", floor: 1,
		read:   func(s api.UsageSample, _ int) float64 { return s.CPUPercent / 100 },
		format: func(cores float64) string { return fmt.Sprintf("%.3g", math.Round(cores*100)/100) },
	},
	{
		title: "Memory", floor: 1.0 / 16, format: gigabytes,
		read: func(s api.UsageSample, _ int) float64 { return float64(s.MemoryBytes) / gigabyte },
	},
}

// usageCharts draws every measure that the samples, oldest first, have.
func usageCharts(samples []api.UsageSample) []chart {
	gpus := 0
	for _, sample := range samples {
		gpus = max(gpus, len(sample.GPUs))
	}
	var charts []chart
	for _, m := range measures {
		series := 1
		if m.perGPU {
			series = gpus
		}
		// What could not be measured must not be drawn as zero.
		known := slices.DeleteFunc(slices.Clone(samples), func(s api.UsageSample) bool {
			return m.perGPU && len(s.GPUs) < gpus || m.lacks != nil && slices.ContainsFunc(s.GPUs, m.lacks)
		})
		if series > 0 && len(known) > 0 {
			charts = append(charts, m.chart(known, series))
		}
	}
	return charts
}

func (m measure) chart(samples []api.UsageSample, series int) chart {
	last := samples[len(samples)-1]
	var peak, latest float64
	for i := range series {
		latest += m.read(last, i) / float64(series)
		for _, sample := range samples {
			peak = max(peak, m.read(sample, i))
		}
	}
	top := topOfScale(m.floor, peak)
	c := chart{Title: m.title, Latest: m.format(latest), Peak: m.format(peak), Top: m.format(top), From: samples[0].Time, To: last.Time}
	if series > 1 {
		c.Latest += fmt.Sprintf(", mean of %d", series)
	}
	for i := range series {
		label := m.title
		if m.perGPU {
			label = fmt.Sprintf("GPU %d", i)
		}
		c.Traces = append(c.Traces, trace{Label: label, Hue: 7 * i % hues, Points: m.points(samples, i, top)})
	}
	return c
}

// topOfScale doubles floor until it holds peak, so that a chart which refreshes seldom changes its scale.
func topOfScale(floor, peak float64) float64 {
	top := floor
	for top < peak {
		top *= 2
	}
	return top
}

func (m measure) points(samples []api.UsageSample, gpu int, top float64) string {
	from := samples[0].Time
	length := samples[len(samples)-1].Time.Sub(from).Seconds()
	if length <= 0 {
		y := 100 - 100*m.read(samples[0], gpu)/top
		return fmt.Sprintf("0,%.1f 1000,%.1f", y, y)
	}
	var points []string
	for bucket := range slices.Chunk(samples, (len(samples)+maxChartPoints-1)/maxChartPoints) {
		var x, y float64
		for _, sample := range bucket {
			x += sample.Time.Sub(from).Seconds() / length
			y += m.read(sample, gpu) / top
		}
		n := float64(len(bucket))
		points = append(points, fmt.Sprintf("%.0f,%.1f", 1000*x/n, 100-100*y/n))
	}
	return strings.Join(points, " ")
}
