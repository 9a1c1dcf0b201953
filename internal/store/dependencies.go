package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

// Dependency is a run that another waits for, as it stands now.
type Dependency struct {
	// RunID is that of the run which waits.
	RunID string `db:"run_id"`
	// Name is the target as the configuration names it.
	Name     string         `db:"name"`
	TargetID string         `db:"target_id"`
	When     spec.Condition `db:"wanted"`
	IsInput  bool           `db:"is_input"`

	// The rest is the target's. Points is not 0 for a sweep, which has the OutputsError of any of its points.
	Status       api.RunStatus `db:"status"`
	Reason       api.Reason    `db:"reason"`
	OutputsError string        `db:"outputs_error"`
	Points       int           `db:"points"`
}

// addDependencies resolves names among the runs that the transaction sees, which include the earlier ones of a pipeline.
func (t *tx) addDependencies(run Run, config *spec.Run) error {
	for position, d := range config.Dependencies() {
		var target string
		// The lock keeps the target from being deleted meanwhile.
		query := `SELECT id FROM runs WHERE project = ? AND ` + nameOrIDColumn(d.Run) + ` = ? AND id <> ? AND NOT deleted ORDER BY number DESC LIMIT 1`
		err := t.get(&target, t.forShare(query), run.Project, d.Run, run.ID)
		if errors.Is(err, sql.ErrNoRows) {
			return UnknownDependency(run.Project, d.Run)
		} else if err != nil {
			return err
		}
		err = t.exec(`INSERT INTO dependencies (run_id, position, name, target_id, wanted, is_input) VALUES (?, ?, ?, ?, ?, ?)`,
			run.ID, position, d.Run, target, d.When, slices.Contains(config.Inputs, d.Run))
		if err != nil {
			return err
		}
	}
	return nil
}

// UnknownDependency is the refusal of a run that depends on one which does not exist.
func UnknownDependency(project, name string) error {
	return refusal.New(refusal.Invalid, "it depends on %[2]s, and project %[1]s has no such run: submit %[2]s first, or put both in one file", project, name)
}

// Dependencies returns those of some runs, each run's in the order of its configuration.
func (s *Store) Dependencies(ctx context.Context, runIDs ...string) ([]Dependency, error) {
	var all []Dependency
	err := s.listIn(ctx, &all, `SELECT d.run_id, d.name, d.target_id, d.wanted, d.is_input, r.status, r.reason, r.outputs_error, r.points
		FROM dependencies d JOIN runs r ON r.id = d.target_id WHERE d.run_id IN (?) ORDER BY d.run_id, d.position`, runIDs)
	return all, err
}

// Inputs returns the runs whose outputs a run's jobs are given. A point has those of its sweep.
func (s *Store) Inputs(ctx context.Context, run Run) ([]Dependency, error) {
	all, err := s.Dependencies(ctx, cmp.Or(run.SweepID, run.ID))
	return slices.DeleteFunc(all, func(d Dependency) bool { return !d.IsInput }), err
}

// Dependents pages through the runs that depend on one and are not deleted, oldest first.
func (s *Store) Dependents(ctx context.Context, runID string, after int64, limit int) ([]Run, error) {
	var runs []Run
	err := s.list(ctx, &runs, `SELECT `+listedRunColumns+` FROM runs WHERE id IN (SELECT run_id FROM dependencies WHERE target_id = ?)
		AND NOT deleted AND number > ? ORDER BY number LIMIT ?`, runID, after, limit)
	return runs, err
}

// HasActiveDependents reports whether any run that depends on one is not final.
func (s *Store) HasActiveDependents(ctx context.Context, runID string) (found bool, err error) {
	err = s.get(ctx, &found, `SELECT EXISTS (SELECT 1 FROM dependencies d JOIN runs w ON w.id = d.run_id WHERE d.target_id = ? AND w.finished_at = 0)`, runID)
	return found, err
}

// Connected returns a run and at most limit-1 others that dependencies connect it to, in either direction. The nearest are kept.
// They come oldest first, so each is after those that it depends on, and without their Config.
func (s *Store) Connected(ctx context.Context, run Run, limit int) ([]Run, error) {
	run.Config = ""
	found, ids := []Run{run}, []string{run.ID}
	for from := 0; from < len(ids) && len(ids) < limit; {
		var waiting, awaited, known conditions
		addIn(&waiting, "run_id", ids[from:])
		addIn(&awaited, "target_id", ids[from:])
		addIn(&known, "NOT id", ids)
		var next []Run
		err := s.list(ctx, &next, `SELECT `+listedRunColumns+` FROM runs`+known.sql()+` AND NOT deleted
			AND id IN (SELECT target_id FROM dependencies`+waiting.sql()+` UNION SELECT run_id FROM dependencies`+awaited.sql()+`) ORDER BY number LIMIT ?`,
			append(slices.Concat(known.args, waiting.args, awaited.args), limit-len(ids))...)
		if err != nil {
			return nil, err
		}
		from = len(ids)
		for _, neighbour := range next {
			found, ids = append(found, neighbour), append(ids, neighbour.ID)
		}
	}
	slices.SortFunc(found, func(a, b Run) int { return cmp.Compare(a.Number, b.Number) })
	return found, nil
}
