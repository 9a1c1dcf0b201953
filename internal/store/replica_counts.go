package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// RecordWanted stores the number of replicas in a report, if it has one, unless a later report's has been stored.
func (s *Store) RecordWanted(ctx context.Context, report wire.RunReport) error {
	if report.Wanted == nil {
		return nil
	}
	return s.write(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO wanted_replicas (run_id, replicas, version) VALUES (?, ?, ?)
			ON CONFLICT (run_id) DO UPDATE SET replicas = excluded.replicas, version = excluded.version WHERE wanted_replicas.version < excluded.version`,
			report.RunID, *report.Wanted, report.Version)
	})
}

// ReplicaCounts counts the replicas of the active services among some runs, by their IDs.
func (s *Store) ReplicaCounts(ctx context.Context, runs []Run) (map[string]api.Replicas, error) {
	var ids []string
	for _, run := range runs {
		if run.Type == spec.TypeService && !run.Status.Final() {
			ids = append(ids, run.ID)
		}
	}
	var rows []struct {
		ID     string `db:"id"`
		Config string `db:"config"` // which a listed run lacks
		Ready  int    `db:"ready"`
		Wanted int    `db:"wanted"`
	}
	err := s.listIn(ctx, &rows, `SELECT id, config, COALESCE((SELECT replicas FROM wanted_replicas WHERE run_id = runs.id), 0) AS wanted,
		(SELECT COUNT(*) FROM jobs WHERE run_id = runs.id AND finished_at = 0 AND ready) AS ready FROM runs WHERE id IN (?)`, ids)
	counts := map[string]api.Replicas{}
	for _, row := range rows {
		var config spec.Run
		if err := json.Unmarshal([]byte(row.Config), &config); err != nil {
			return nil, fmt.Errorf("read the configuration of run %s: %w", row.ID, err)
		}
		least, most := config.ReplicaCount(), config.MaxReplicas()
		counts[row.ID] = api.Replicas{Ready: row.Ready, Wanted: min(max(row.Wanted, least), most), Min: least, Max: most}
	}
	return counts, err
}

// CountWaiting counts a project's runs that are submitted or pending, without the services that want no replica.
func (s *Store) CountWaiting(ctx context.Context, project string) (count RunCount, err error) {
	err = s.get(ctx, &count, `SELECT COUNT(*) AS count, COALESCE(MIN(submitted_at), 0) AS oldest FROM runs
		WHERE project = ? AND finished_at = 0 AND sweep_id = '' AND status IN ('submitted', 'pending') AND waiting_on <> ?`, project, api.WhyIdle)
	return count, err
}
