package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/berth-run/berth/internal/refusal"
)

const pointsPerPage = 500

// activeTakers selects, as w, the active runs whose inputs include the run that a condition on its ID then names, or a point of it.
const activeTakers = `FROM (
	SELECT t.name, d.target_id FROM dependencies d JOIN runs t ON t.id = d.run_id WHERE d.is_input AND t.finished_at = 0
	UNION ALL
	SELECT t.name, p.sweep_id FROM runs p JOIN dependencies d ON d.target_id = p.id JOIN runs t ON t.id = d.run_id
		WHERE p.sweep_id <> '' AND d.is_input AND t.finished_at = 0) w WHERE w.target_id`

// DeleteRun takes a finished run, or a sweep with its points, out of every list and drops its logs. It stays on the bill.
func (s *Store) DeleteRun(ctx context.Context, id string) error {
	run, err := s.Run(ctx, id)
	if err != nil {
		return err
	}
	var takers []string
	err = s.list(ctx, &takers, `SELECT w.name `+activeTakers+` = ? UNION ALL SELECT t.name FROM dependencies d JOIN runs t ON t.id = d.run_id
		WHERE d.is_input AND t.finished_at = 0 AND d.target_id = ? LIMIT 1`, id, run.SweepID)
	if err != nil {
		return err
	}
	if len(takers) > 0 && run.Status.Final() {
		return refusal.New(refusal.Conflict, "%s is still active, and takes the outputs of %s as inputs: let it end first", takers[0], run.Name)
	}
	for after, more := -1, run.Points > 0 && run.Status.Final(); more; {
		points, err := s.Points(ctx, id, after, pointsPerPage)
		for i := 0; err == nil && i < len(points); i++ {
			after, err = points[i].PointIndex, s.deleteRun(ctx, points[i].ID)
		}
		if more = len(points) == pointsPerPage; err != nil {
			return err
		}
	}
	return s.deleteRun(ctx, id)
}

func (s *Store) deleteRun(ctx context.Context, id string) error {
	if err := s.dropRecords(ctx, id); err != nil {
		return err
	}
	return s.write(ctx, func(t *tx) error {
		var project string
		err := t.get(&project, `UPDATE runs SET deleted = TRUE, idempotency_key = '' WHERE id = ? AND finished_at > 0 RETURNING project`, id)
		if errors.Is(err, sql.ErrNoRows) {
			return refusal.New(refusal.Conflict, "the run is still active: stop it first")
		}
		if err != nil {
			return err
		}
		t.touch(RunsTopic(project), RunTopic(id), DeletionsTopic)
		return t.execAll([]string{
			`DELETE FROM log_chunks WHERE job_id IN (SELECT id FROM jobs WHERE run_id = ?)`,
			`DELETE FROM usage_samples WHERE job_id IN (SELECT id FROM jobs WHERE run_id = ?)`,
			`DELETE FROM events WHERE run_id = ?`,
			`DELETE FROM requests WHERE run_id = ?`,
		}, id)
	})
}
