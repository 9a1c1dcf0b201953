package store

import (
	"context"

	"github.com/berth-run/berth/internal/wire"
)

// PastJob is as much of a job as says something about its host. It may still be running.
type PastJob struct {
	ID         string             `db:"id"`
	RunID      string             `db:"run_id"`
	User       string             `db:"user_name"`
	Work       string             `db:"work"`
	LeaseID    int64              `db:"lease_id"`
	InstanceID string             `db:"instance_id"`
	Outcome    JSON[wire.Outcome] `db:"outcome"`
	CreatedAt  Micros             `db:"created_at"`
	StartedAt  Micros             `db:"started_at"`
	FinishedAt Micros             `db:"finished_at"`
}

const selectPastJobs = `SELECT j.id, j.run_id, r.user_name, j.work, j.lease_id, j.instance_id, j.outcome, j.created_at, j.started_at, j.finished_at
	FROM jobs j JOIN runs r ON r.id = j.run_id `

// JobsEndedOn returns the jobs that ended on an instance after a time, the latest first.
func (s *Store) JobsEndedOn(ctx context.Context, instanceID string, after Micros, limit int) ([]PastJob, error) {
	var jobs []PastJob
	err := s.list(ctx, &jobs, selectPastJobs+`WHERE j.instance_id = ? AND j.finished_at > ? ORDER BY j.finished_at DESC LIMIT ?`, instanceID, after, limit)
	return jobs, err
}

// JobsCreatedOn returns the jobs that were given blocks of an instance after a time.
func (s *Store) JobsCreatedOn(ctx context.Context, instanceID string, after Micros) ([]PastJob, error) {
	var jobs []PastJob
	err := s.list(ctx, &jobs, selectPastJobs+`WHERE j.instance_id = ? AND (j.finished_at = 0 OR j.finished_at > ?) AND j.created_at > ?`, instanceID, after, after)
	return jobs, err
}

// JobsElsewhere returns the jobs of some work on other instances that run or ended after a time, the youngest first.
func (s *Store) JobsElsewhere(ctx context.Context, work, instanceID string, after Micros, limit int) ([]PastJob, error) {
	var jobs []PastJob
	err := s.list(ctx, &jobs, selectPastJobs+`WHERE j.work = ? AND j.instance_id <> ? AND (j.finished_at = 0 OR j.finished_at > ?)
		ORDER BY j.created_at DESC LIMIT ?`, work, instanceID, after, limit)
	return jobs, err
}

// FailuresOfAttempt returns how the jobs of one attempt of a replica failed, if any did.
func (s *Store) FailuresOfAttempt(ctx context.Context, runID string, replica, attempt int) ([]JSON[wire.Outcome], error) {
	var outcomes []JSON[wire.Outcome]
	err := s.list(ctx, &outcomes, `SELECT outcome FROM jobs WHERE run_id = ? AND replica = ? AND attempt = ? AND status = 'failed'`, runID, replica, attempt)
	return outcomes, err
}
