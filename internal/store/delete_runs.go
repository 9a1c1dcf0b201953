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

// directTakers selects an active run whose inputs include one of two runs: a run, or the sweep that it is a point of.
const directTakers = `SELECT t.name FROM dependencies d JOIN runs t ON t.id = d.run_id
	WHERE d.is_input AND t.finished_at = 0 AND d.target_id IN (?, ?) LIMIT 1`

func stillTaken(run Run, taker string) error {
	return refusal.New(refusal.Conflict, "%s is still active, and takes the outputs of %s as inputs: let it end first", taker, run.Name)
}

// DeleteRun takes a finished run, or a sweep with its points, out of every list and drops its logs. It stays on the bill.
func (s *Store) DeleteRun(ctx context.Context, id string) error {
	run, err := s.Run(ctx, id)
	if err != nil {
		return err
	}
	var takers []string
	if err := s.list(ctx, &takers, `SELECT w.name `+activeTakers+` = ? UNION ALL `+directTakers, id, id, run.SweepID); err != nil {
		return err
	}
	if len(takers) > 0 && run.Status.Final() {
		return stillTaken(run, takers[0])
	}
	for after, more := -1, run.Points > 0 && run.Status.Final(); more; {
		points, err := s.Points(ctx, id, after, pointsPerPage)
		for i := 0; err == nil && i < len(points); i++ {
			after, err = points[i].PointIndex, s.deleteRun(ctx, points[i])
		}
		if more = len(points) == pointsPerPage; err != nil {
			return err
		}
	}
	return s.deleteRun(ctx, run)
}

func (s *Store) deleteRun(ctx context.Context, run Run) error {
	id := run.ID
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
		// A run may have been submitted since the first look. Now that the row is locked, no other can be.
		var takers []string
		if err := t.list(&takers, directTakers, id, run.SweepID); err != nil {
			return err
		} else if len(takers) > 0 {
			return stillTaken(run, takers[0])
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
