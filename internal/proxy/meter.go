package proxy

import (
	"math"
	"net/http"
	"time"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const (
	meterTick = 200 * time.Millisecond
	// A load is stored again after refreshEvery, or after a second if it has moved by more than tolerance. It is void after loadLife.
	refreshEvery = 5 * time.Second
	loadLife     = 3 * refreshEvery
	tolerance    = 0.05
	// samplesPerWindow is how finely a window slides.
	samplesPerWindow = 60
	// traceLoad is the least load of a service that has a request in flight, so that a stream keeps one replica.
	traceLoad = 1e-9
	// bucketsPerDoubling sets the precision of stored latencies, here to 9%.
	bucketsPerDoubling = 8
)

// reading is what a meter has counted since it began.
type reading struct {
	at       time.Time
	requests int64
	// busy sums the seconds for which each request was in flight.
	busy float64
}

// meter measures this process's part of one service's traffic. Its entry's lock guards it.
type meter struct {
	id       string
	now      reading
	inFlight int
	// samples are earlier readings. The first is the latest that is at least a window old.
	samples []reading
	// minutes are the counts that may not have been stored yet, by the minute's start.
	minutes map[store.Micros]*store.TrafficCounts
	// used is when a request last began or ended.
	used time.Time
}

func newMeter(now time.Time) *meter {
	return &meter{id: store.NewID(), now: reading{at: now}, samples: []reading{{at: now}}, minutes: map[store.Micros]*store.TrafficCounts{}, used: now}
}

func (m *meter) advance(now time.Time) {
	m.now.busy += float64(m.inFlight) * now.Sub(m.now.at).Seconds()
	m.now.at = now
}

func (m *meter) begin(now time.Time) {
	m.advance(now)
	m.now.requests++
	m.inFlight++
	m.used = now
}

func (m *meter) end(now time.Time) {
	m.advance(now)
	m.inFlight--
	m.used = now
}

func (m *meter) minute(now time.Time) *store.TrafficCounts {
	began := store.At(now.Truncate(time.Minute))
	if m.minutes[began] == nil {
		m.minutes[began] = &store.TrafficCounts{Latencies: map[int64]int64{}}
	}
	m.used = now
	return m.minutes[began]
}

func (m *meter) answered(now time.Time, status int, latency time.Duration) {
	counts := m.minute(now)
	doublings := math.Ceil(math.Log2(float64(max(latency.Microseconds(), 1)))*bucketsPerDoubling) / bucketsPerDoubling
	counts.Latencies[int64(math.Exp2(doublings))]++
	if status >= http.StatusInternalServerError {
		counts.Errors++
	}
}

// load is the average over the window. The time before the meter began counts as without requests.
func (m *meter) load(now time.Time, rules *spec.Scaling) float64 {
	if m.advance(now); rules == nil {
		m.samples = append(m.samples[:0], m.now)
		return 0
	}
	window := rules.WindowOrDefault().Std()
	if now.Sub(m.samples[len(m.samples)-1].at) >= window/samplesPerWindow {
		m.samples = append(m.samples, m.now)
	}
	for len(m.samples) > 1 && now.Sub(m.samples[1].at) >= window {
		m.samples = m.samples[1:]
	}
	first := m.samples[0]
	total := float64(m.now.requests - first.requests)
	if rules.Metric == spec.MetricConcurrency {
		total = m.now.busy - first.busy
	}
	load := total / max(now.Sub(first.at), window).Seconds()
	if m.inFlight > 0 {
		return max(load, traceLoad)
	}
	return load
}
