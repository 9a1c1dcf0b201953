package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/berth-run/berth/internal/api"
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
		sweepID, err := t.setStanding(report)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		if sweepID != "" {
			t.touch(RunTopic(sweepID))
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
		switch status := report.Standing.Status; {
		case status.Final() && sweepID != "":
			err = t.countPoint(report.RunID, status)
		case status.Final():
			err = t.notifyEnd(report)
		}
		if err != nil {
			return err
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

// setStanding returns the sweep that the run is a point of, if any, or sql.ErrNoRows for a report that comes too late.
func (t *tx) setStanding(report wire.RunReport) (sweepID string, err error) {
	standing, finished := report.Standing, Micros(0)
	if standing.Status.Final() {
		if finished, err = t.endOfRun(report); err != nil {
			return "", err
		}
	}
	// The version stops a late retry from overwriting a newer status. A sweep is running from its first point on.
	err = t.get(&sweepID, `UPDATE runs SET status = CASE WHEN ? AND points > 0 AND started_at > 0 THEN 'running' ELSE ? END,
		reason = ?, message = ?, waiting_on = ?, finished_at = ?, version = ? WHERE id = ? AND version < ? AND finished_at = 0 RETURNING sweep_id`,
		standing.Status == api.RunPending, standing.Status, standing.Reason, storable(standing.Message), standing.WaitingOn, finished,
		report.Version, report.RunID, report.Version)
	if err != nil || standing.Status != api.RunProvisioning {
		return sweepID, err
	}
	// A statement of its own, so that on PostgreSQL it sees a job that started while the row was locked.
	return sweepID, t.exec(`UPDATE runs SET status = 'running' WHERE id = ? AND EXISTS
		(SELECT 1 FROM jobs WHERE run_id = ? AND status = 'running')`, report.RunID, report.RunID)
}
