package proxy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/berth-run/berth/spec"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// loadAfter reads a meter at each tick from one second to another.
func loadAfter(m *meter, metric spec.Metric, from, to time.Duration) (load float64) {
	for at := from * time.Second; at <= to*time.Second; at += meterTick {
		load = m.load(epoch.Add(at), &spec.Scaling{Metric: metric, Window: spec.Duration(10 * time.Second)})
	}
	return load
}

func TestAStreamCountsWhileItLasts(t *testing.T) {
	m := newMeter(epoch)
	m.begin(epoch)
	m.begin(epoch)
	assert.InDelta(t, 1, loadAfter(m, spec.MetricConcurrency, 0, 5), 0.05)
	assert.InDelta(t, 2, loadAfter(m, spec.MetricConcurrency, 5, 600), 0.05)
	m.end(epoch.Add(600 * time.Second))
	assert.InDelta(t, 1, loadAfter(m, spec.MetricConcurrency, 600, 611), 0.05)
	assert.Equal(t, traceLoad, loadAfter(m, spec.MetricRPS, 611, 612), "by rps, it still keeps one replica")
	m.end(epoch.Add(612 * time.Second))
	assert.Zero(t, loadAfter(m, spec.MetricConcurrency, 612, 623))
	assert.LessOrEqual(t, len(m.samples), samplesPerWindow+1)
}

func TestRequestsLeaveTheWindow(t *testing.T) {
	m := newMeter(epoch)
	for range 30 {
		m.begin(epoch.Add(time.Millisecond))
		m.end(epoch.Add(time.Millisecond))
	}
	assert.InDelta(t, 3, loadAfter(m, spec.MetricRPS, 1, 9), 0.05)
	assert.Zero(t, loadAfter(m, spec.MetricRPS, 9, 12))
}
