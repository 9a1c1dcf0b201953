package store

import (
	"context"
	"time"
)

// Shared reports whether other processes can have the same database.
func (s *Store) Shared() bool { return s.postgres }

// FillBucket adds a request to a leaky bucket, which takes an interval to lose each one, unless it already holds more than
// its depth. It returns when the bucket will be empty. Only a Shared store has buckets.
func (s *Store) FillBucket(ctx context.Context, bucket string, now time.Time, interval, depth time.Duration) (emptyAt time.Time, added bool, err error) {
	var stored Micros
	err = s.write(ctx, func(t *tx) error {
		if err := t.exec(`SET LOCAL synchronous_commit = off`); err != nil { // a crash of the database only forgives a few requests
			return err
		}
		added, err = t.update(`INSERT INTO rate_buckets (bucket, empty_at) VALUES (?, ?)
			ON CONFLICT (bucket) DO UPDATE SET empty_at = GREATEST(rate_buckets.empty_at + ?, excluded.empty_at) WHERE rate_buckets.empty_at <= ?`,
			bucket, At(now.Add(interval)), interval.Microseconds(), At(now.Add(depth)))
		if err != nil {
			return err
		}
		return t.get(&stored, `SELECT empty_at FROM rate_buckets WHERE bucket = ?`, bucket)
	})
	return stored.Time(), added, err
}
