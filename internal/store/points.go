package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// SettlePoint is SettleLease for the first lease of a sweep's point. The transaction that grants it also takes the sweep's
// next index and creates the point's run, so no point is skipped or made twice. Where the sweep wants no such lease, the
// fate is Superseded by a demand of the sweep's.
func (s *Store) SettlePoint(ctx context.Context, broker wire.BrokerEpoch, lease placement.Lease, config *spec.Run, admits Admission) (fate LeaseFate, err error) {
	err = s.write(ctx, func(t *tx) error {
		if err := t.checkEpoch(broker); err != nil {
			return err
		}
		// Locking the sweep's request makes repeats of this call take turns.
		latest, err := t.latestRequest(lease.SweepKey())
		if err != nil {
			return err
		}
		if err := t.get(new(string), `SELECT id FROM runs WHERE id = ?`, lease.Request.Key.Run); err == nil {
			fate, err = t.settleLease(lease.Request.Project, lease, admits)
			return err
		} else if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		ofSweep := lease
		ofSweep.Request.Key, ofSweep.Request.Seq = lease.SweepKey(), lease.SweepSeq
		if fate, err = t.leaseFate(lease.Request.Project, ofSweep, latest); err != nil || fate != (LeaseFate{}) {
			return err
		}
		run, sweep, err := t.lockSweep(lease.Request.SweepID())
		if err != nil {
			return err
		}
		switch {
		case sweep.Waiting() == 0:
			fate.Superseded = &wire.Demand{Key: lease.SweepKey(), Seq: wire.LastSeq}
			return nil
		case run.Held: // this is the release that the sweep's workflow is about to send
			fate.Superseded = &wire.Demand{Key: lease.SweepKey(), Seq: lease.SweepSeq + 1}
			return t.recordDemand(*fate.Superseded)
		}
		granted, err := t.admitsAll(lease.Nodes, latest.Request.V, admits)
		if fate = (LeaseFate{Granted: granted, Withdrawn: !granted}); err != nil {
			return err
		} else if !granted {
			return t.insertLease(lease.Request.Project, ofSweep, false)
		}
		request := latest.Request.V.OfPoint(lease.Request.Key.Run)
		if err := t.addPoint(run, config, config.Sweep.Index(sweep.Started), request); err != nil {
			return err
		}
		return t.insertLease(lease.Request.Project, lease, true)
	})
	return fate, err
}

// lockSweep keeps a sweep's priority, hold and counts as they are until the transaction ends.
func (t *tx) lockSweep(id string) (run Run, sweep Sweep, err error) {
	if err = t.lockRun(id); err == nil {
		err = t.get(&run, `SELECT priority_version, hold_version, `+listedRunColumns+` FROM runs WHERE id = ?`, id)
	}
	if err == nil {
		err = t.get(&sweep, t.forUpdate(`SELECT max_failures, started, failed, closed FROM sweeps WHERE run_id = ?`), id)
	}
	if err == nil && sweep.MaxFailures > 0 {
		err = t.get(&sweep.CutOff, `SELECT `+cutOff+` FROM sweeps s JOIN runs r ON r.id = s.run_id WHERE s.run_id = ?`, id)
	}
	sweep.Total = run.Points
	return run, sweep, err
}

func (t *tx) addPoint(sweep Run, of *spec.Run, index int, request placement.Request) error {
	config, id := of.AtPoint(index), request.Key.Run
	point := Run{
		ID: id, Project: sweep.Project, Name: config.Name, Type: sweep.Type, User: sweep.User, ByAdmin: sweep.ByAdmin,
		Priority: sweep.Priority, PriorityVersion: sweep.PriorityVersion, HoldVersion: sweep.HoldVersion, Status: api.RunProvisioning,
		WorkflowID: wire.RunID(sweep.Project, config.Name, id), SubmittedAt: sweep.SubmittedAt,
		SweepID: sweep.ID, PointIndex: index, Params: JSON[spec.Params]{of.Sweep.Params(index)},
	}
	if err := t.insertRun(&point, &config, fmt.Sprintf("Started as point %d of the sweep %s", index, sweep.Name)); err != nil {
		return err
	}
	if err := t.recordDemand(wire.Demand{Key: request.Key, Seq: request.Seq, Request: &request}); err != nil {
		return err
	}
	if sweep.StartedAt == 0 {
		err := t.exec(`UPDATE runs SET started_at = ?, status = CASE WHEN status = 'terminating' THEN status ELSE 'running' END WHERE id = ?`, Now(), sweep.ID)
		if err != nil {
			return err
		}
	}
	t.touch(RunTopic(sweep.ID))
	return t.exec(`UPDATE sweeps SET started = started + 1, progress_at = ? WHERE run_id = ?`, Now(), sweep.ID)
}

// CountFailure counts a point as failed before it is final.
func (s *Store) CountFailure(ctx context.Context, runID string) error {
	return s.write(ctx, func(t *tx) error { return t.countPoint(runID, api.RunFailed) })
}

var countColumns = map[api.RunStatus]string{api.RunDone: "done", api.RunFailed: "failed", api.RunTerminated: "stopped"}

// countPoint adds a point's end to its sweep's counts, unless it is there already.
func (t *tx) countPoint(runID string, status api.RunStatus) error {
	var sweepID string
	err := t.get(&sweepID, `UPDATE runs SET counted = TRUE WHERE id = ? AND NOT counted RETURNING sweep_id`, runID)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	t.touch(RunTopic(sweepID))
	return t.exec(fmt.Sprintf(`UPDATE sweeps SET %[1]s = %[1]s + 1,
		progress_at = CASE WHEN max_running > 0 AND started - done - failed - stopped >= max_running THEN ? ELSE progress_at END
		WHERE run_id = ?`, countColumns[status]), Now(), sweepID)
}
