package store

import (
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// PointResults is what a table of results shows of a point.
type PointResults struct {
	ID      string            `db:"id"`
	Name    string            `db:"name"`
	Index   int               `db:"point_index"`
	Status  api.RunStatus     `db:"status"`
	Params  JSON[spec.Params] `db:"params"`
	Results JSON[api.Results] `db:"results"`
}

// pointResults orders by index. The condition on an empty sweep_id lets the database use runs_by_point.
func (s *Store) pointResults(ctx context.Context, sweepID string, where conditions, limit int) ([]PointResults, error) {
	where.add("sweep_id = ? AND sweep_id <> '' AND NOT deleted", sweepID)
	var points []PointResults
	err := s.list(ctx, &points, `SELECT id, name, point_index, status, params, results FROM runs`+where.sql()+` ORDER BY point_index LIMIT ?`,
		append(where.args, limit)...)
	return points, err
}

// ResultsAfter pages through the points of a sweep that have started, from afterIndex = -1.
func (s *Store) ResultsAfter(ctx context.Context, sweepID string, afterIndex, limit int) ([]PointResults, error) {
	var where conditions
	where.add("point_index > ?", afterIndex)
	return s.pointResults(ctx, sweepID, where, limit)
}

// ResultsAt returns the points that have one of the indices, of which there must be some.
func (s *Store) ResultsAt(ctx context.Context, sweepID string, indices []int) ([]PointResults, error) {
	var where conditions
	addIn(&where, "point_index", indices)
	return s.pointResults(ctx, sweepID, where, len(indices))
}

// SetResults records what a job that has yet to be ended wrote. Rank 0's take the place of any other rank's.
func (s *Store) SetResults(ctx context.Context, run Run, job Job, results api.Results, events []string) error {
	return s.write(ctx, func(t *tx) error {
		if len(results) > 0 {
			err := t.exec(`UPDATE runs SET results = ? WHERE id = ? AND (? = 0 OR results = '')
				AND EXISTS (SELECT 1 FROM jobs WHERE id = ? AND finished_at = 0)`, JSON[api.Results]{results}, run.ID, job.Rank, job.ID)
			if err != nil {
				return err
			}
			t.touch(RunsTopic(run.Project), RunTopic(run.ID))
		}
		return t.runEvents(run, events)
	})
}
