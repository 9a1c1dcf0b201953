package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/wire"
)

// ReapVersion is above that of any report by a run's own workflow. A run at it starts no more jobs.
const ReapVersion int64 = 1 << 62

// RecordReport applies a report's standing, revision and events, unless a later report has been applied.
func (s *Store) RecordReport(ctx context.Context, report wire.RunReport) error {
	var config string
	if report.Revision > 0 {
		revision, err := s.Revision(ctx, report.RunID, report.Revision)
		if err != nil {
			return err
		}
		if config, err = redacted(revision.Config); err != nil {
			return err
		}
	}
	return s.write(ctx, func(t *tx) error {
		if applied, err := t.setStanding(report); err != nil || !applied {
			return err
		}
		if report.Revision > 0 {
			if err := t.exec(`UPDATE runs SET revision = ?, config = ? WHERE id = ?`, report.Revision, config, report.RunID); err != nil {
				return err
			}
		}
		if report.FirstReplica > 0 {
			if err := t.exec(`UPDATE runs SET first_replica = ? WHERE id = ?`, report.FirstReplica, report.RunID); err != nil {
				return err
			}
		}
		t.touch(RunsTopic(report.Project), RunTopic(report.RunID))
		for _, message := range report.Events {
			if err := t.runEvent(report.Project, report.RunID, message); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *tx) setStanding(report wire.RunReport) (bool, error) {
	standing, finished := report.Standing, Micros(0)
	if standing.Status.Final() {
		var err error
		if finished, err = t.endOfRun(report); err != nil {
			return false, err
		}
	}
	// The version stops a late retry from overwriting a newer status.
	applied, err := t.update(`UPDATE runs SET status = ?, reason = ?, message = ?, waiting_on = ?, finished_at = ?, version = ?
		WHERE id = ? AND version < ? AND finished_at = 0`,
		standing.Status, standing.Reason, storable(standing.Message), standing.WaitingOn, finished, report.Version, report.RunID, report.Version)
	if err != nil || !applied || standing.Status != api.RunProvisioning {
		return applied, err
	}
	// A statement of its own, so that on PostgreSQL it sees a job that started while the row was locked.
	return true, t.exec(`UPDATE runs SET status = 'running' WHERE id = ? AND EXISTS
		(SELECT 1 FROM jobs WHERE run_id = ? AND status = 'running')`, report.RunID, report.RunID)
}

// RecordEvent adds a line to a run's story.
func (s *Store) RecordEvent(ctx context.Context, project, runID, message string) error {
	return s.write(ctx, func(t *tx) error { return t.runEvent(project, runID, message) })
}

// DeleteRun takes a finished run out of every list and drops its logs. It stays on the bill.
func (s *Store) DeleteRun(ctx context.Context, id string) error {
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
		t.touch(RunsTopic(project), RunTopic(id))
		return t.execAll([]string{
			`DELETE FROM log_chunks WHERE job_id IN (SELECT id FROM jobs WHERE run_id = ?)`,
			`DELETE FROM usage_samples WHERE job_id IN (SELECT id FROM jobs WHERE run_id = ?)`,
			`DELETE FROM events WHERE run_id = ?`,
			`DELETE FROM requests WHERE run_id = ?`,
		}, id)
	})
}

func (t *tx) execAll(queries []string, id string) error {
	for _, query := range queries {
		if err := t.exec(query, id); err != nil {
			return err
		}
	}
	return nil
}
