package store

import (
	"context"
	"time"
)

// GPUTime is that of some of a user's jobs in one fleet, which all began and ended at about the same times.
type GPUTime struct {
	User         string  `db:"user_name"`
	FleetProject string  `db:"fleet_project"`
	Fleet        string  `db:"fleet"`
	GPUMicros    float64 `db:"gpu_micros"`
	From         float64 `db:"held_from"`
	Until        float64 `db:"held_until"`
}

// ListGPUTimes sums up a project's jobs that have ended since a time, in steps of a length.
func (s *Store) ListGPUTimes(ctx context.Context, project string, since Micros, step time.Duration) ([]GPUTime, error) {
	var times []GPUTime
	err := s.list(ctx, &times, `SELECT r.user_name, i.project AS fleet_project, i.fleet,
			SUM(j.gpus * CAST(j.finished_at - j.created_at AS DOUBLE PRECISION)) AS gpu_micros,
			AVG(CAST(j.created_at AS DOUBLE PRECISION)) AS held_from, AVG(CAST(j.finished_at AS DOUBLE PRECISION)) AS held_until
		FROM runs r JOIN jobs j ON j.run_id = r.id JOIN instances i ON i.id = j.instance_id
		WHERE (r.finished_at = 0 OR r.finished_at > ?) AND r.project = ? AND j.finished_at > ? AND j.gpus > 0
		GROUP BY r.user_name, i.project, i.fleet, j.created_at / ?, j.finished_at / ?`, since, project, since, step.Microseconds(), step.Microseconds())
	return times, err
}
