package store

import (
	"cmp"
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
	// Defaults are those of Config's keys that its project's policy filled in.
	Defaults spec.Defaults
}

type revisionRow struct {
	Number     int                 `db:"revision"`
	Generation int                 `db:"generation"`
	Sealed     []byte              `db:"sealed_config"`
	Defaults   JSON[spec.Defaults] `db:"defaults"`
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
	if err := t.keepVolumes(runID, revision.Config); err != nil {
		return err
	}
	return t.exec(`INSERT INTO run_revisions (run_id, revision, generation, sealed_config, defaults) VALUES (?, ?, ?, ?, ?)`,
		runID, revision.Number, revision.Generation, sealed, JSON[spec.Defaults]{revision.Defaults})
}

// AddRevision numbers and stores a re-applied configuration, which is in force once the run's workflow adopts it.
// A generation of 0 asks for a new one.
func (s *Store) AddRevision(ctx context.Context, runID string, revision Revision) (Revision, error) {
	err := s.write(ctx, func(t *tx) (err error) {
		if revision.Number, err = t.nextRevision(runID); err != nil {
			return err
		}
		revision.Generation = cmp.Or(revision.Generation, revision.Number)
		return t.addRevision(runID, revision)
	})
	return revision, err
}

// PutRevision is AddRevision, with an event, for one that was made from the latest. It adds nothing if its number is taken.
func (s *Store) PutRevision(ctx context.Context, run Run, revision Revision, event string) (added bool, err error) {
	err = s.write(ctx, func(t *tx) error {
		next, err := t.nextRevision(run.ID)
		if added = next == revision.Number; err != nil || !added {
			return err
		}
		if err := t.addRevision(run.ID, revision); err != nil {
			return err
		}
		return t.runEvent(run.Project, run.ID, event)
	})
	return added, err
}

func (t *tx) nextRevision(runID string) (number int, err error) {
	if err = t.lockRun(runID); err == nil {
		err = t.get(&number, `SELECT MAX(revision) + 1 FROM run_revisions WHERE run_id = ?`, runID)
	}
	return number, err
}

// ReplaceRevision stores what an admit hook made of a revision that has not run yet.
func (s *Store) ReplaceRevision(ctx context.Context, runID string, revision Revision) error {
	sealed, err := seal(s, revisionLabel(runID, revision.Number), revision.Config)
	if err != nil {
		return err
	}
	return s.write(ctx, func(t *tx) error {
		if err := t.keepVolumes(runID, revision.Config); err != nil {
			return err
		}
		if sweep := revision.Config.Sweep; sweep != nil {
			if err := t.putSweep(runID, sweep); err != nil {
				return err
			}
		}
		return t.exec(`UPDATE run_revisions SET sealed_config = ?, generation = ? WHERE run_id = ? AND revision = ?`,
			sealed, revision.Generation, runID, revision.Number)
	})
}

// Revision returns one revision of a run.
func (s *Store) Revision(ctx context.Context, runID string, number int) (Revision, error) {
	var row revisionRow
	err := s.get(ctx, &row, `SELECT revision, generation, sealed_config, defaults FROM run_revisions WHERE run_id = ? AND revision = ?`, runID, number)
	if err != nil {
		return Revision{}, orNotFound(err, "run %s has no revision %d", runID, number)
	}
	return s.openRevision(runID, row)
}

// LatestRevision returns the revision that was applied last, whether or not it is in force.
func (s *Store) LatestRevision(ctx context.Context, runID string) (Revision, error) {
	var row revisionRow
	err := s.get(ctx, &row, `SELECT revision, generation, sealed_config, defaults FROM run_revisions WHERE run_id = ? ORDER BY revision DESC LIMIT 1`, runID)
	if err != nil {
		return Revision{}, orNotFound(err, "there is no run with the ID %s", runID)
	}
	return s.openRevision(runID, row)
}

func (s *Store) openRevision(runID string, row revisionRow) (Revision, error) {
	config, err := unseal[*spec.Run](s, revisionLabel(runID, row.Number), row.Sealed)
	return Revision{Number: row.Number, Generation: row.Generation, Config: config, Defaults: row.Defaults.V}, err
}
