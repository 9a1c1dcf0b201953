package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
)

// RecordDemands writes demands ahead of their signals, and forgets the leases that they supersede.
func (s *Store) RecordDemands(ctx context.Context, demands []wire.Demand) error {
	return s.write(ctx, func(t *tx) error {
		for _, demand := range demands {
			if err := t.recordDemand(demand); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *tx) recordDemand(demand wire.Demand) error {
	var body []byte
	if demand.Request != nil {
		var err error
		if body, err = json.Marshal(demand.Request); err != nil {
			return err
		}
	}
	err := t.exec(`INSERT INTO requests (run_id, replica, seq, body) VALUES (?, ?, ?, ?)
		ON CONFLICT (run_id, replica) DO UPDATE SET seq = excluded.seq, body = excluded.body WHERE requests.seq < excluded.seq`,
		demand.Key.Run, demand.Key.Replica, demand.Seq, string(body))
	if err != nil || demand.Seq == 1 {
		return err
	}
	released, err := t.update(`DELETE FROM leases WHERE run_id = ? AND replica = ? AND seq < ?`, demand.Key.Run, demand.Key.Replica, demand.Seq)
	if err != nil || !released {
		return err
	}
	return t.endKeeping(demand.Key.Run, demand.Key.Replica)
}

// Replicas lists the replicas of a run that have ever asked for blocks.
func (s *Store) Replicas(ctx context.Context, runID string) ([]int, error) {
	var replicas []int
	err := s.list(ctx, &replicas, `SELECT replica FROM requests WHERE run_id = ? ORDER BY replica`, runID)
	return replicas, err
}

type requestRow struct {
	Seq     int                      `db:"seq"`
	Request JSON[*placement.Request] `db:"body"`
}

// LeaseFate is what has been settled about a lease. The zero value means that nothing has.
type LeaseFate struct {
	Granted, Withdrawn bool
	// Superseded is the replica's later demand.
	Superseded *wire.Demand
}

// Admission says whether a request may have some blocks of an instance.
type Admission func(instance Instance, blocks []int, request *placement.Request) bool

// SettleLease records a lease as granted or withdrawn, and returns its fate. The first word on a lease
// stands, so attempts of one Provision cannot disagree. It is granted if every node is admitted, by rows that cannot change meanwhile.
func (s *Store) SettleLease(ctx context.Context, broker wire.BrokerEpoch, lease placement.Lease, admits Admission) (LeaseFate, error) {
	var fate LeaseFate
	err := s.write(ctx, func(t *tx) (err error) {
		if err := t.checkEpoch(broker); err != nil {
			return err
		}
		fate, err = t.settleLease(cmp.Or(lease.Request.Project, broker.Project), lease, admits)
		return err
	})
	return fate, err
}

func (t *tx) settleLease(project string, lease placement.Lease, admits Admission) (LeaseFate, error) {
	latest, err := t.latestRequest(lease.Request.Key)
	if err != nil {
		return LeaseFate{}, err
	}
	if fate, err := t.leaseFate(project, lease, latest); err != nil || fate != (LeaseFate{}) {
		return fate, err
	}
	granted, err := t.admitsAll(lease.Nodes, latest.Request.V, admits)
	if err != nil {
		return LeaseFate{}, err
	}
	return LeaseFate{Granted: granted, Withdrawn: !granted}, t.insertLease(project, lease, granted)
}

// latestRequest locks a replica's latest demand. One that has none counts as having sent its last.
func (t *tx) latestRequest(key placement.Key) (requestRow, error) {
	var latest requestRow
	err := t.get(&latest, t.forUpdate(`SELECT seq, body FROM requests WHERE run_id = ? AND replica = ?`), key.Run, key.Replica)
	if errors.Is(err, sql.ErrNoRows) {
		return requestRow{Seq: wire.LastSeq}, nil
	}
	return latest, err
}

func (t *tx) insertLease(project string, lease placement.Lease, granted bool) (err error) {
	var body []byte
	if granted {
		if body, err = json.Marshal(lease); err != nil {
			return err
		}
	}
	return t.exec(`INSERT INTO leases (project, id, run_id, replica, seq, body) VALUES (?, ?, ?, ?, ?, ?)`,
		project, lease.ID, lease.Request.Key.Run, lease.Request.Key.Replica, lease.Request.Seq, string(body))
}

func (t *tx) admitsAll(nodes []placement.Node, request *placement.Request, admits Admission) (bool, error) {
	for _, node := range nodes {
		var instance Instance
		err := t.get(&instance, t.forShare(`SELECT * FROM instances WHERE id = ?`), node.Host)
		if errors.Is(err, sql.ErrNoRows) {
			return false, nil
		}
		if err != nil || !admits(instance, node.Blocks, request) {
			return false, err
		}
	}
	return true, nil
}

func (t *tx) leaseFate(project string, lease placement.Lease, latest requestRow) (LeaseFate, error) {
	key := lease.Request.Key
	if latest.Seq > lease.Request.Seq {
		if latest.Request.V != nil { // the first release stored none
			latest.Request.V.Project = project
		}
		return LeaseFate{Superseded: &wire.Demand{Key: key, Seq: latest.Seq, Request: latest.Request.V}}, nil
	}
	// A lease of this ID that another request has, or had, is not this one's to take.
	var granted bool
	err := t.get(&granted, `SELECT body <> '' AND run_id = ? AND replica = ? AND seq = ? FROM leases WHERE project = ? AND id = ?`,
		key.Run, key.Replica, lease.Request.Seq, project, lease.ID)
	if !errors.Is(err, sql.ErrNoRows) {
		return LeaseFate{Granted: granted, Withdrawn: !granted}, err
	}
	// A terminated workflow's last request can land after the reaping, and then nobody would release its lease.
	var reaped bool
	if err := t.get(&reaped, `SELECT version >= ? FROM runs WHERE id = ?`, ReapVersion, key.Run); err != nil || !reaped {
		return LeaseFate{}, err
	}
	return LeaseFate{Superseded: &wire.Demand{Key: key, Seq: wire.LastSeq}}, nil
}

// RecordEviction marks a granted lease as evicting.
func (s *Store) RecordEviction(ctx context.Context, broker wire.BrokerEpoch, eviction wire.Eviction) error {
	return s.write(ctx, func(t *tx) error {
		if err := t.checkEpoch(broker); err != nil {
			return err
		}
		var lease JSON[*placement.Lease]
		err := t.get(&lease, `SELECT body FROM leases WHERE id = ? AND run_id = ? AND body <> ''`, eviction.Lease, eviction.RunID)
		if errors.Is(err, sql.ErrNoRows) { // it has ended, or has no job yet and will be given up at once
			return nil
		} else if err != nil {
			return err
		}
		lease.V.Evicting, lease.V.EvictedFor, lease.V.EvictedBecause = true, eviction.For, eviction.Cause
		return t.exec(`UPDATE leases SET body = ? WHERE id = ? AND run_id = ?`, lease, eviction.Lease, eviction.RunID)
	})
}

// Claimant is a replica that waits or holds a lease.
type Claimant struct {
	Request         JSON[*placement.Request] `db:"request"`
	Lease           JSON[*placement.Lease]   `db:"lease"`
	Priority        int                      `db:"priority"`
	PriorityVersion int                      `db:"priority_version"`
	// Attempts counts those that the lease has had jobs for. After the first, its grant is known to have arrived.
	Attempts  int    `db:"attempts"`
	LastJobAt Micros `db:"last_job_at"`
	// Unstarted counts a sweep's points that have no row yet.
	Unstarted int `db:"unstarted"`
}

// Claimants reads a project's queue and leases in one statement, so that no replica is missed as it moves between them.
func (s *Store) Claimants(ctx context.Context, project string) ([]Claimant, error) {
	var claimants []Claimant
	err := s.list(ctx, &claimants, `SELECT q.body AS request, COALESCE(l.body, '') AS lease, r.priority, r.priority_version,
			r.points - COALESCE((SELECT started FROM sweeps s WHERE s.run_id = r.id), 0) AS unstarted,
			(SELECT COUNT(DISTINCT attempt) FROM jobs j WHERE j.run_id = q.run_id AND j.replica = q.replica AND j.lease_id = l.id) AS attempts,
			(SELECT COALESCE(MAX(created_at), 0) FROM jobs j WHERE j.run_id = q.run_id AND j.replica = q.replica AND j.lease_id = l.id) AS last_job_at
		FROM runs r JOIN requests q ON q.run_id = r.id
		LEFT JOIN leases l ON l.run_id = q.run_id AND l.replica = q.replica AND l.seq = q.seq AND l.body <> ''
		WHERE r.project = ? AND r.finished_at = 0 AND q.body <> '' ORDER BY r.number, q.replica`, project)
	return claimants, err
}
