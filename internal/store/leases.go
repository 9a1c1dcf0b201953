package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
)

// HeldLease is what a job needs of the lease that it runs on.
type HeldLease struct {
	// Nodes are in rank order.
	Nodes []placement.Node `json:"nodes"`
	// HookEnv is what before_start hooks added for its present attempt.
	HookEnv map[string]string `json:"-"`
}

// HeldLease returns a lease that a run has been granted, or ErrNoLease once it has been given back.
func (s *Store) HeldLease(ctx context.Context, project, runID string, id int64) (HeldLease, error) {
	var row struct {
		Lease   JSON[HeldLease]         `db:"body"`
		HookEnv JSON[map[string]string] `db:"hook_env"`
	}
	err := s.get(ctx, &row, `SELECT body, hook_env FROM leases WHERE project = ? AND id = ? AND run_id = ? AND body <> ''`, project, id, runID)
	if errors.Is(err, sql.ErrNoRows) {
		return HeldLease{}, ErrNoLease
	}
	return HeldLease{Nodes: row.Lease.V.Nodes, HookEnv: row.HookEnv.V}, err
}

// SetHookEnv replaces a lease's HookEnv. It does nothing to a lease that has been given back.
func (s *Store) SetHookEnv(ctx context.Context, in wire.HookEnv) error {
	return s.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE leases SET hook_env = ? WHERE run_id = ? AND id = ?`, JSON[map[string]string]{in.Env}, in.RunID, in.Lease)
	})
}

// InternalIPs returns the addresses at which instances reach each other, by ID.
func (s *Store) InternalIPs(ctx context.Context, instanceIDs []string) (map[string]string, error) {
	var rows []struct {
		ID string `db:"id"`
		IP string `db:"internal_ip"`
	}
	err := s.listIn(ctx, &rows, `SELECT id, internal_ip FROM instances WHERE id IN (?)`, instanceIDs)
	ips := make(map[string]string, len(rows))
	for _, row := range rows {
		ips[row.ID] = row.IP
	}
	return ips, err
}
