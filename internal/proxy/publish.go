package proxy

import (
	"context"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// metered returns the entry's meter, and starts one if the service has been quiet. The caller holds the entry's lock.
func (e *entry) metered(now time.Time) *meter {
	if e.meter == nil {
		e.meter = newMeter(now)
		go e.publish(e.meter)
	}
	return e.meter
}

// publish keeps a meter's row in SQL current until the service falls quiet. It also notices changes of the
// service for the requests that are held, and for the replicas that wait to be rid of theirs.
func (e *entry) publish(m *meter) {
	ticker := time.NewTicker(meterTick)
	defer ticker.Stop()
	var stored store.Load
	var storedAt time.Time
	for quiet := false; !quiet; <-ticker.C {
		ctx, cancel := context.WithTimeout(context.Background(), loadLife)
		now := time.Now()
		service, err := e.current(ctx)
		var load store.Load
		load, quiet = e.measure(m, now, refusal.KindOf(err) != 0)
		if age := now.Sub(storedAt); quiet || age >= refreshEvery || isNews(stored, load) || err == nil && age >= time.Second && service.hasMoved(stored, load) {
			if err := e.put(ctx, m, load, now); err != nil {
				slog.Debug("a service's load was not stored", "run", e.runID, "error", err)
			} else {
				stored, storedAt = load, now
			}
		}
		cancel()
	}
}

// isNews reports whether somebody may be waiting for the change: a first replica to be woken, or one to be stopped.
func isNews(stored, load store.Load) bool {
	return (stored.Value == 0) != (load.Value == 0) || !slices.Equal(stored.Using.V, load.Using.V) || !slices.Equal(stored.Sockets.V, load.Sockets.V)
}

func (s *Service) hasMoved(stored, load store.Load) bool {
	rules := s.config.Scaling
	return rules != nil && math.Abs(load.Value-stored.Value) > tolerance*max(rules.Target, stored.Value)
}

// measure detaches a meter that has nothing left to tell. Its last load has expired already.
func (e *entry) measure(m *meter, now time.Time, ended bool) (load store.Load, quiet bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	load = store.Load{RunID: e.runID, Meter: m.id, Value: m.load(time.Now(), e.service.config.Scaling)}
	if m.inFlight == 0 && (ended || load.Value == 0 && now.Sub(m.used) >= refreshEvery) {
		e.meter = nil
		return load, true
	}
	load.ExpiresAt = store.At(now.Add(loadLife))
	for _, r := range e.replicas {
		switch {
		case r.ready || r.inFlight > r.sockets:
			load.Using.V = append(load.Using.V, r.job.Replica)
		case r.sockets > 0:
			load.Sockets.V = append(load.Sockets.V, r.job.Replica)
		}
	}
	slices.Sort(load.Using.V)
	slices.Sort(load.Sockets.V)
	return load, false
}

// put stores a load with the meter's counts, and then forgets the minutes that are over.
func (e *entry) put(ctx context.Context, m *meter, load store.Load, now time.Time) error {
	var minutes []store.TrafficMinute
	e.mu.Lock()
	for began, counts := range m.minutes {
		minute := store.TrafficMinute{BeganAt: began, Counts: store.JSON[store.TrafficCounts]{V: *counts}}
		minute.Counts.V.Latencies = maps.Clone(counts.Latencies)
		minutes = append(minutes, minute)
	}
	e.mu.Unlock()
	if err := e.proxy.store.PutLoad(ctx, load, minutes); err != nil {
		return err
	}
	e.mu.Lock()
	maps.DeleteFunc(m.minutes, func(began store.Micros, _ *store.TrafficCounts) bool {
		return began < store.At(now.Truncate(time.Minute))
	})
	e.mu.Unlock()
	return e.proxy.tidy(ctx)
}

// tidy clears SQL and memory of what has expired, at most once a minute.
func (p *Proxy) tidy(ctx context.Context) (err error) {
	p.tidying.Do(func() {
		p.buckets.forgetEmpty(time.Now())
		err = p.store.ForgetOldTraffic(ctx)
	})
	return err
}
