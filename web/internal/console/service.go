package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// trafficMinutes is how far back a run's page shows its traffic.
const trafficMinutes = 60

type trafficView struct {
	api.TrafficFigures
	Charts []chart
}

// Median is the latency of the middle request.
func (t trafficView) Median() string { return api.Latency(t.MedianSeconds) }

// P95 is the latency that 95% of the requests kept within.
func (t trafficView) P95() string { return api.Latency(t.P95Seconds) }

// trafficMeasure says how to draw one of a minute's figures.
type trafficMeasure struct {
	title string
	floor float64
	// read reports false for a minute that has no such figure.
	read   func(api.TrafficFigures) (float64, bool)
	format func(float64) string
}

func wholeNumber(n float64) string { return fmt.Sprintf("%.0f", n) }

var trafficMeasures = []trafficMeasure{
	{"Requests a minute", 10, func(f api.TrafficFigures) (float64, bool) { return float64(f.Requests), true }, wholeNumber},
	{"Errors a minute", 10, func(f api.TrafficFigures) (float64, bool) { return float64(f.Errors), true }, wholeNumber},
	{"Median latency", 0.001, func(f api.TrafficFigures) (float64, bool) { return f.MedianSeconds, f.Requests > f.Limited }, api.Latency},
	{"95th percentile", 0.001, func(f api.TrafficFigures) (float64, bool) { return f.P95Seconds, f.Requests > f.Limited }, api.Latency},
}

// readTraffic returns nil for a service that has had no request of late.
func readTraffic(v *visit, run api.Run) (*trafficView, error) {
	now := time.Now()
	traffic, err := v.project.Traffic(v.ctx, run.ID, now.Add(-trafficMinutes*time.Minute))
	if err != nil || traffic.Total.Requests == 0 {
		return nil, err
	}
	return &trafficView{traffic.Total, trafficCharts(traffic.Minutes, now)}, nil
}

func trafficCharts(minutes []api.TrafficMinute, now time.Time) (charts []chart) {
	from := now.Truncate(time.Minute).Add(-trafficMinutes * time.Minute)
	figures := make([]api.TrafficFigures, trafficMinutes+1)
	for _, minute := range minutes {
		if i := int(minute.Time.Sub(from) / time.Minute); i >= 0 && i < len(figures) { // another process's clock may be ahead
			figures[i] = minute.Figures
		}
	}
	for _, m := range trafficMeasures {
		if c, drawn := m.chart(figures); drawn {
			c.From, c.To = from, now
			charts = append(charts, c)
		}
	}
	return charts
}

// chart draws each minute as a step. A minute without the figure keeps the one before it, and the first one reaches back to the start.
func (m trafficMeasure) chart(minutes []api.TrafficFigures) (_ chart, drawn bool) {
	var values []float64
	var peak float64
	for i, figures := range minutes {
		value, known := m.read(figures)
		if !known && len(values) == 0 {
			continue
		} else if !known {
			value = values[i-1]
		}
		for peak = max(peak, value); len(values) <= i; {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return chart{}, false
	}
	top := topOfScale(m.floor, peak)
	points := make([]string, len(values))
	for i, value := range values {
		y := 100 - 100*value/top
		points[i] = fmt.Sprintf("%d,%.1f %d,%.1f", 1000*i/len(values), y, 1000*(i+1)/len(values), y)
	}
	return chart{
		Title: m.title, Latest: m.format(values[len(values)-1]), Peak: m.format(peak), Top: m.format(top),
		Traces: []trace{{Label: m.title, Points: strings.Join(points, " ")}},
	}, true
}

// Idle reports whether the run is a service that wants no replica.
func (p runPage) Idle() bool { return p.Run.Replicas != nil && p.Run.Replicas.Wanted == 0 }

// OpenLink leads to the service's own origin, if it has one.
func (p runPage) OpenLink() string { return p.Run.ServicePath + api.OpenPath }

// StatedReplicas is the service's number or range, as its configuration has it.
func (p runPage) StatedReplicas() string {
	if r := p.Run.Replicas; r.Max > r.Min {
		return fmt.Sprintf("%d..%d", r.Min, r.Max)
	}
	return fmt.Sprint(p.Run.Replicas.Min)
}
