package store

import (
	"context"
	"time"
)

// TrafficKept is how long a minute's requests are remembered.
const TrafficKept = 24 * time.Hour

// LoadTopic covers what the web processes measure of one service.
func LoadTopic(runID string) Topic { return Topic("load/" + runID) }

// Load is one web process's part of a service's traffic.
type Load struct {
	RunID string `db:"run_id"`
	Meter string `db:"meter"`
	// Value is in the metric of the service's scaling.
	Value float64 `db:"measured"`
	// Using are the replicas to which it may send a request, or on which it has one. On Sockets it has only WebSockets left.
	Using     JSON[[]int] `db:"replicas_in_use"`
	Sockets   JSON[[]int] `db:"socket_replicas"`
	ExpiresAt Micros      `db:"expires_at"`
}

// Loads returns those of a service that have not expired.
func (s *Store) Loads(ctx context.Context, runID string) (loads []Load, err error) {
	err = s.list(ctx, &loads, `SELECT * FROM service_loads WHERE run_id = ? AND expires_at > ?`, runID, Now())
	return loads, err
}

// TrafficCounts are some requests to a service.
type TrafficCounts struct {
	Errors  int64 `json:"errors,omitempty"`
	Limited int64 `json:"limited,omitempty"`
	// Latencies counts all but the limited ones, by the bucket of their latency. A bucket's number is its upper bound in microseconds.
	Latencies map[int64]int64 `json:"latencies,omitempty"`
}

// TrafficMinute is what one meter counted in one minute.
type TrafficMinute struct {
	BeganAt Micros              `db:"began_at"`
	Counts  JSON[TrafficCounts] `db:"counts"`
}

// PutLoad replaces a meter's load, and its counts for some minutes. It is safe to repeat.
func (s *Store) PutLoad(ctx context.Context, load Load, minutes []TrafficMinute) error {
	return s.write(ctx, func(t *tx) error {
		for _, minute := range minutes {
			err := t.exec(`INSERT INTO service_traffic (run_id, began_at, meter, counts) VALUES (?, ?, ?, ?)
				ON CONFLICT (run_id, began_at, meter) DO UPDATE SET counts = excluded.counts`, load.RunID, minute.BeganAt, load.Meter, minute.Counts)
			if err != nil {
				return err
			}
		}
		t.touch(LoadTopic(load.RunID))
		return t.exec(`INSERT INTO service_loads (run_id, meter, measured, replicas_in_use, socket_replicas, expires_at) VALUES (?, ?, ?, ?, ?, ?)
			ON CONFLICT (run_id, meter) DO UPDATE SET measured = excluded.measured, replicas_in_use = excluded.replicas_in_use,
			socket_replicas = excluded.socket_replicas, expires_at = excluded.expires_at`,
			load.RunID, load.Meter, load.Value, load.Using, load.Sockets, load.ExpiresAt)
	})
}

// TrafficSince returns a service's minutes, oldest first. Several meters may have the same one.
func (s *Store) TrafficSince(ctx context.Context, runID string, since time.Time) (minutes []TrafficMinute, err error) {
	err = s.list(ctx, &minutes, `SELECT began_at, counts FROM service_traffic WHERE run_id = ? AND began_at >= ? ORDER BY began_at`,
		runID, max(At(since.Truncate(time.Minute)), At(time.Now().Add(-TrafficKept))))
	return minutes, err
}

// ForgetOldTraffic deletes the loads, minutes and rate limits' buckets of every service that have expired.
func (s *Store) ForgetOldTraffic(ctx context.Context) error {
	for query, before := range map[string]Micros{
		`DELETE FROM service_loads WHERE expires_at < ?`: Now(),
		`DELETE FROM rate_buckets WHERE empty_at < ?`:    Now(),
		`DELETE FROM service_traffic WHERE began_at < ?`: At(time.Now().Add(-TrafficKept)),
	} {
		if err := s.write(ctx, func(t *tx) error { return t.exec(query, before) }); err != nil {
			return err
		}
	}
	return nil
}
