package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/berth-run/berth/spec"
)

// Revision is one version of a run's configuration, env values included.
type Revision struct {
	Number int
	// Generation rises with each revision that needs new replicas.
	Generation int
	Config     *spec.Run
}

type revisionRow struct {
	Number     int    `db:"revision"`
	Generation int    `db:"generation"`
	Sealed     []byte `db:"sealed_config"`
}

func revisionLabel(runID string, number int) string { return fmt.Sprintf("run/%s/%d", runID, number) }

func redacted(config *spec.Run) (string, error) {
	text, err := json.Marshal(config.Redacted())
	return string(text), err
}

func (t *tx) addRevision(runID string, revision Revision) error {
	sealed, err := seal(t.store, revisionLabel(runID, revision.Number), revision.Config)
	if err != nil {
		return err
	}
	return t.exec(`INSERT INTO run_revisions (run_id, revision, generation, sealed_config) VALUES (?, ?, ?, ?)`,
		runID, revision.Number, revision.Generation, sealed)
}

// AddRevision stores a re-applied configuration, which is in force once the run's workflow adopts it.
// A generation of 0 asks for a new one.
func (s *Store) AddRevision(ctx context.Context, runID string, config *spec.Run, generation int) (Revision, error) {
	revision := Revision{Generation: generation, Config: config}
	err := s.write(ctx, func(t *tx) error {
		if err := t.get(new(string), t.forUpdate(`SELECT id FROM runs WHERE id = ?`), runID); err != nil {
			return err
		}
		if err := t.get(&revision.Number, `SELECT MAX(revision) + 1 FROM run_revisions WHERE run_id = ?`, runID); err != nil {
			return err
		}
		if generation == 0 {
			revision.Generation = revision.Number
		}
		return t.addRevision(runID, revision)
	})
	return revision, err
}

// ReplaceRevision stores what an admit hook made of a revision that has not run yet.
func (s *Store) ReplaceRevision(ctx context.Context, runID string, revision Revision) error {
	sealed, err := seal(s, revisionLabel(runID, revision.Number), revision.Config)
	if err != nil {
		return err
	}
	return s.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE run_revisions SET sealed_config = ?, generation = ? WHERE run_id = ? AND revision = ?`,
			sealed, revision.Generation, runID, revision.Number)
	})
}

// Revision returns one revision of a run.
func (s *Store) Revision(ctx context.Context, runID string, number int) (Revision, error) {
	var row revisionRow
	err := s.get(ctx, &row, `SELECT revision, generation, sealed_config FROM run_revisions WHERE run_id = ? AND revision = ?`, runID, number)
	if err != nil {
		return Revision{}, orNotFound(err, "run %s has no revision %d", runID, number)
	}
	return s.openRevision(runID, row)
}

// LatestRevision returns the revision that was applied last, whether or not it is in force.
func (s *Store) LatestRevision(ctx context.Context, runID string) (Revision, error) {
	var row revisionRow
	err := s.get(ctx, &row, `SELECT revision, generation, sealed_config FROM run_revisions WHERE run_id = ? ORDER BY revision DESC LIMIT 1`, runID)
	if err != nil {
		return Revision{}, orNotFound(err, "there is no run with the ID %s", runID)
	}
	return s.openRevision(runID, row)
}

func (s *Store) openRevision(runID string, row revisionRow) (Revision, error) {
	config, err := unseal[*spec.Run](s, revisionLabel(runID, row.Number), row.Sealed)
	return Revision{Number: row.Number, Generation: row.Generation, Config: config}, err
}
