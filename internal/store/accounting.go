package store

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
)

// beginKeeping charges a run for an ended job's blocks from now on, if it still has their lease.
// It does not count from the job's end: until berthd heard of that, the run could not have given them back.
func (t *tx) beginKeeping(jobID string) error {
	return t.exec(`UPDATE jobs SET kept_from = ? WHERE id = ?
		AND EXISTS (SELECT 1 FROM leases l WHERE l.run_id = jobs.run_id AND l.replica = jobs.replica AND l.id = jobs.lease_id)`, Now(), jobID)
}

// endKeeping stops that charge for a replica whose lease is gone.
func (t *tx) endKeeping(runID string, replica int) error {
	return t.exec(`UPDATE jobs SET kept_until = ? WHERE run_id = ? AND replica = ? AND kept_from > 0 AND kept_until = 0`, Now(), runID, replica)
}

// takeOverKept stops that charge for the blocks on which a new job begins.
func (t *tx) takeOverKept(next Job) error {
	return t.exec(`UPDATE jobs SET kept_until = ? WHERE run_id = ? AND replica = ? AND node_rank = ? AND kept_from > 0 AND kept_until = 0`,
		next.CreatedAt, next.RunID, next.Replica, next.Rank)
}

// queuedAt is when the wait that a new job ends had begun. It is 0 for a gang's other ranks, and for a retry that kept its lease.
func (t *tx) queuedAt(project string, job Job) (Micros, error) {
	if job.Rank > 0 {
		return 0, nil
	}
	var leases []JSON[struct{ Request struct{ Queued time.Time } }]
	err := t.list(&leases, `SELECT body FROM leases l WHERE project = ? AND id = ? AND NOT EXISTS
		(SELECT 1 FROM jobs j WHERE j.run_id = l.run_id AND j.replica = l.replica AND j.lease_id = l.id AND j.node_rank = 0)`, project, job.LeaseID)
	if err != nil || len(leases) == 0 {
		return 0, err
	}
	return min(At(leases[0].V.Request.Queued), job.CreatedAt), nil
}

// endOfRun is when a run finished. One that its jobs ended did so with the last of them, however late berthd heard of it.
func (t *tx) endOfRun(report wire.RunReport) (end Micros, err error) {
	if reason := report.Standing.Reason; reason != api.ReasonAllJobsDone && reason != api.ReasonJobFailed {
		return Now(), nil
	}
	err = t.get(&end, `SELECT COALESCE(MAX(finished_at), ?) FROM jobs WHERE run_id = ? AND finished_at > 0`, Now(), report.RunID)
	return end, err
}

// JobTime is when a job's command ran. FinishedAt is 0 while it does.
type JobTime struct {
	RunID      string `db:"run_id"`
	StartedAt  Micros `db:"started_at"`
	FinishedAt Micros `db:"finished_at"`
}

// ListJobTimes returns when the jobs of some runs ran, in order of start.
func (s *Store) ListJobTimes(ctx context.Context, runIDs []string) ([]JobTime, error) {
	var times []JobTime
	err := s.listIn(ctx, &times, `SELECT run_id, started_at, finished_at FROM jobs WHERE run_id IN (?) AND started_at > 0 ORDER BY started_at`, runIDs)
	return times, err
}

// FormerGPUCount is how many GPUs an instance had until a time.
type FormerGPUCount struct {
	InstanceID string `db:"instance_id"`
	GPUs       int    `db:"gpus"`
	EndedAt    Micros `db:"ended_at"`
}

// recordFormerGPUCount keeps a change of a host's GPUs from rewriting its past idle hours.
// A rented machine counts as its offer throughout, and a host's first count holds from when it was added.
func (t *tx) recordFormerGPUCount(before, after Instance) error {
	had := len(before.Facts.V.GPUs)
	if before.Rented() || before.Facts.V.CPUs == 0 || had == len(after.Facts.V.GPUs) {
		return nil
	}
	return t.exec(`INSERT INTO former_gpu_counts (instance_id, gpus, ended_at) VALUES (?, ?, ?)`, before.ID, had, Now())
}

// ListFormerGPUCounts returns a project's counts that were still in force at a time or came later, oldest first.
func (s *Store) ListFormerGPUCounts(ctx context.Context, project string, from Micros) ([]FormerGPUCount, error) {
	var counts []FormerGPUCount
	err := s.list(ctx, &counts, `SELECT c.instance_id, c.gpus, c.ended_at FROM instances i JOIN former_gpu_counts c ON c.instance_id = i.id
		WHERE i.project = ? AND c.ended_at > ? ORDER BY c.ended_at`, project, from)
	return counts, err
}
