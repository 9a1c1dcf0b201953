package store

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/offers"
)

// maxStarts bounds what the ranking of offers reads.
const maxStarts = 10_000

// RecordStart stores how an instance started, unless that is stored already, and forgets the starts that no longer count.
func (s *Store) RecordStart(ctx context.Context, instanceID string, start offers.Start) error {
	return s.write(ctx, func(t *tx) error {
		if err := t.exec(`DELETE FROM starts WHERE ended_at < ?`, At(start.EndedAt.Add(-offers.StartsKeptFor))); err != nil {
			return err
		}
		return t.exec(`INSERT INTO starts (instance_id, place, image, outcome, began_at, ended_at) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			instanceID, storable(start.Place), start.Image, start.Outcome, At(start.EndedAt.Add(-start.Took)), At(start.EndedAt))
	})
}

// Starts returns the latest starts that ended since a time, in every project.
func (s *Store) Starts(ctx context.Context, since time.Time) ([]offers.Start, error) {
	var rows []struct {
		Place   string         `db:"place"`
		Image   string         `db:"image"`
		Outcome offers.Outcome `db:"outcome"`
		BeganAt Micros         `db:"began_at"`
		EndedAt Micros         `db:"ended_at"`
	}
	err := s.list(ctx, &rows, `SELECT place, image, outcome, began_at, ended_at FROM starts WHERE ended_at >= ? ORDER BY ended_at DESC LIMIT ?`, At(since), maxStarts)
	starts := make([]offers.Start, len(rows))
	for i, row := range rows {
		ended := row.EndedAt.Time()
		starts[i] = offers.Start{Place: row.Place, Image: row.Image, Outcome: row.Outcome, Took: ended.Sub(row.BeganAt.Time()), EndedAt: ended}
	}
	return starts, err
}
