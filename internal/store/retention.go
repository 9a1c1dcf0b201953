package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/berth-run/berth/spec"
)

// ExpireRuns deletes, as DeleteRun does, up to limit runs that finished before a time, and returns how many.
func (s *Store) ExpireRuns(ctx context.Context, before Micros, limit int) (int, error) {
	var ids []string
	err := s.list(ctx, &ids, `SELECT id FROM runs WHERE finished_at > 0 AND finished_at < ? AND NOT deleted LIMIT ?`, before, limit)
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
	logRows      = bulk{"log_chunks", "job_id, byte_offset", 64} // of up to 256 KB each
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
		if err := s.deleteRows(ctx, b, column+" = ?", id); err != nil {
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
	// A short story is left to the transaction that deletes the run.
	return s.deleteOwned(ctx, eventRows, "run_id", `SELECT id FROM runs r WHERE id = ? AND finished_at > 0
		AND (SELECT COUNT(*) FROM events WHERE run_id = r.id) > ?`, runID, eventRows.batch)
}

// UploadsInUse returns the hashes of the archives that runs refer to: every revision of an active
// run, and the last of a finished one, which can still be resubmitted.
func (s *Store) UploadsInUse(ctx context.Context) ([]string, error) {
	var hashes []string
	note := func(config *spec.Run) {
		for _, file := range config.Files {
			hashes = append(hashes, file.Upload)
		}
		for _, repo := range config.Repos {
			hashes = append(hashes, repo.Upload)
		}
	}
	var configs []string
	if err := s.list(ctx, &configs, `SELECT DISTINCT config FROM runs WHERE NOT deleted AND config LIKE '%"upload"%'`); err != nil {
		return nil, err
	}
	for _, text := range configs {
		var config spec.Run
		if err := json.Unmarshal([]byte(text), &config); err != nil {
			return nil, err
		}
		note(&config)
	}
	var rows []struct {
		RunID string `db:"run_id"`
		revisionRow
	}
	err := s.list(ctx, &rows, `SELECT v.run_id, v.revision, v.generation, v.sealed_config FROM run_revisions v
		JOIN runs r ON r.id = v.run_id WHERE r.finished_at = 0 AND v.revision <> r.revision`)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		revision, err := s.openRevision(row.RunID, row.revisionRow)
		if err != nil {
			return nil, err
		}
		note(revision.Config)
	}
	return hashes, nil
}
