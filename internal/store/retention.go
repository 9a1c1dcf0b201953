package store

import (
	"context"
	"fmt"
)

// ExpireRuns deletes, as DeleteRun does, up to limit runs that finished before a time, and returns how many.
// Points go with their sweep, and a run stays while an active one takes it as inputs.
func (s *Store) ExpireRuns(ctx context.Context, before Micros, limit int) (int, error) {
	var ids []string
	err := s.list(ctx, &ids, `SELECT id FROM runs r WHERE finished_at > 0 AND finished_at < ? AND NOT deleted AND sweep_id = ''
		AND NOT EXISTS (SELECT 1 `+activeTakers+` = r.id) LIMIT ?`, before, limit)
	if err != nil {
		return 0, err
	}
	for done, id := range ids {
		if err := s.DeleteRun(ctx, id); err != nil {
			return done, err
		}
	}
	return len(ids), nil
}

// ExpireHistory deletes the events and the logs of jobs that ended before a time, also for runs that
// are still active, and the configurations of runs that were deleted and ended before then.
func (s *Store) ExpireHistory(ctx context.Context, before Micros) error {
	if err := s.deleteRows(ctx, eventRows, "happened_at < ?", before); err != nil {
		return err
	}
	if err := s.deleteRows(ctx, sampleRows, "sampled_at < ?", before); err != nil {
		return err
	}
	err := s.deleteOwned(ctx, logRows, "job_id", `SELECT id FROM jobs j WHERE finished_at > 0 AND finished_at < ?
		AND EXISTS (SELECT 1 FROM log_chunks WHERE job_id = j.id)`, before)
	if err != nil {
		return err
	}
	return s.deleteOwned(ctx, revisionRows, "run_id", `SELECT id FROM runs r WHERE deleted AND finished_at < ?
		AND EXISTS (SELECT 1 FROM run_revisions WHERE run_id = r.id)`, before)
}

// bulk is a table from which very many rows may go at once. They go in batches, a transaction each, since
// SQLite has one writer, and grants need it too.
type bulk struct {
	table, key string
	batch      int
}

var (
	eventRows    = bulk{"events", "id", 1000}
	sampleRows   = bulk{"usage_samples", "job_id, sampled_at", 1000}
	logRows      = bulk{"log_chunks", "job_id, byte_offset", 16} // of up to 1 MB each
	revisionRows = bulk{"run_revisions", "run_id, revision", 16}
)

// deleteRows takes a condition that an index serves.
func (s *Store) deleteRows(ctx context.Context, b bulk, condition string, args ...any) error {
	query := fmt.Sprintf(`DELETE FROM %[1]s WHERE (%[2]s) IN (SELECT %[2]s FROM %[1]s WHERE %[3]s LIMIT %[4]d)`, b.table, b.key, condition, b.batch)
	for deleted := int64(b.batch); deleted == int64(b.batch); {
		err := s.write(ctx, func(t *tx) error {
			result, err := t.sql.ExecContext(ctx, t.sql.Rebind(query), args...)
			if err == nil {
				deleted, err = result.RowsAffected()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteOwned deletes the rows whose column has one of the IDs that a query lists. The query does not hold up writers.
func (s *Store) deleteOwned(ctx context.Context, b bulk, column, owners string, args ...any) error {
	var ids []string
	if err := s.list(ctx, &ids, owners, args...); err != nil {
		return err
	}
	for _, id := range ids {
		err := s.deleteRows(ctx, b, column+" = ?", id)
		if err == nil && b == logRows { // the files go last, so that no reader finds a row without its file
			err = s.logFiles.removeAll(id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropRecords deletes the logs, usage and events of a run, if it has finished.
func (s *Store) dropRecords(ctx context.Context, runID string) error {
	for _, b := range []bulk{logRows, sampleRows} {
		err := s.deleteOwned(ctx, b, "job_id", `SELECT j.id FROM jobs j JOIN runs r ON r.id = j.run_id
			WHERE r.id = ? AND r.finished_at > 0 AND EXISTS (SELECT 1 FROM `+b.table+` WHERE job_id = j.id)`, runID)
		if err != nil {
			return err
		}
	}
	// A run with few events leaves them to the transaction that deletes the run.
	return s.deleteOwned(ctx, eventRows, "run_id", `SELECT id FROM runs r WHERE id = ? AND finished_at > 0
		AND (SELECT COUNT(*) FROM events WHERE run_id = r.id) > ?`, runID, eventRows.batch)
}
