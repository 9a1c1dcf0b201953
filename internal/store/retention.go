package store

import (
	"context"
	"encoding/json"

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
	for _, query := range []string{
		`DELETE FROM events WHERE happened_at < ?`,
		`DELETE FROM log_chunks WHERE job_id IN (SELECT id FROM jobs WHERE finished_at > 0 AND finished_at < ?)`,
		`DELETE FROM usage_samples WHERE sampled_at < ?`,
		`DELETE FROM run_revisions WHERE run_id IN (SELECT id FROM runs WHERE deleted AND finished_at < ?)`,
	} {
		if err := s.write(ctx, func(t *tx) error { return t.exec(query, before) }); err != nil {
			return err
		}
	}
	return nil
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
