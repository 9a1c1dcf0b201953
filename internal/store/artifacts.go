package store

import (
	"context"
	"errors"
)

// ArtifactKind is the key of a configuration that an artifact comes from.
type ArtifactKind string

// The kinds of artifact.
const (
	Outputs    ArtifactKind = "outputs"
	Checkpoint ArtifactKind = "checkpoint"
)

// keptCheckpoints is how many of a rank's saves are kept.
const keptCheckpoints = 2

// DeletionsTopic covers the deletion of any run.
const DeletionsTopic Topic = "deletions"

// The reasons for which an artifact is not recorded.
var (
	ErrSuperseded    = errors.New("a later save has taken its place")
	ErrArtifactLimit = errors.New("the run's files are over the limit")
)

// Artifact is one rank's outputs, or one save of its checkpoint.
type Artifact struct {
	RunID string       `db:"run_id"`
	Kind  ArtifactKind `db:"kind"`
	Rank  int          `db:"node_rank"`
	// Generation is the attempt for outputs, and a count of saves for a checkpoint.
	Generation int    `db:"generation"`
	Name       string `db:"name"`
	Files      int    `db:"files"`
	Bytes      int64  `db:"bytes"`
	SavedAt    Micros `db:"saved_at"`
	// PointIndex is set by SweepOutputs alone.
	PointIndex int `db:"point_index"`
}

// RunOutputs returns a run's outputs, by rank.
func (s *Store) RunOutputs(ctx context.Context, runID string) ([]Artifact, error) {
	var all []Artifact
	err := s.list(ctx, &all, `SELECT * FROM artifacts WHERE run_id = ? AND kind = 'outputs' ORDER BY node_rank`, runID)
	return all, err
}

// SweepOutputs returns the outputs of a sweep's points with an index from first to last, by index and rank.
func (s *Store) SweepOutputs(ctx context.Context, sweepID string, first, last int) ([]Artifact, error) {
	var all []Artifact
	err := s.list(ctx, &all, `SELECT a.*, r.point_index FROM runs r JOIN artifacts a ON a.run_id = r.id AND a.kind = 'outputs'
		WHERE r.sweep_id = ? AND r.sweep_id <> '' AND r.point_index BETWEEN ? AND ? AND NOT r.deleted
		ORDER BY r.point_index, a.node_rank`, sweepID, first, last)
	return all, err
}

// Artifacts returns a rank's artifacts of one kind, the newest first.
func (s *Store) Artifacts(ctx context.Context, runID string, kind ArtifactKind, rank int) ([]Artifact, error) {
	var all []Artifact
	err := s.list(ctx, &all, `SELECT * FROM artifacts WHERE run_id = ? AND kind = ? AND node_rank = ? ORDER BY generation DESC`, runID, kind, rank)
	return all, err
}

// bytesBeside sums what would count against a run's limit beside a new artifact: the newest checkpoints of the
// other ranks, and the outputs that it does not replace.
const bytesBeside = `SELECT COALESCE(SUM(bytes), 0) FROM artifacts a WHERE run_id = ? AND NOT (kind = ? AND node_rank = ?)
	AND NOT (kind = 'outputs' AND kind = ? AND generation < ?)
	AND generation = (SELECT MAX(generation) FROM artifacts WHERE run_id = a.run_id AND kind = a.kind AND node_rank = a.node_rank)`

// BeginArtifact comes before an artifact's first blob. It returns how many bytes the run's other artifacts have.
func (s *Store) BeginArtifact(ctx context.Context, a Artifact) (used int64, err error) {
	err = s.write(ctx, func(t *tx) error {
		if err := t.exec(`INSERT INTO blob_owners (run_id) VALUES (?) ON CONFLICT DO NOTHING`, a.RunID); err != nil {
			return err
		}
		return t.get(&used, bytesBeside, a.RunID, a.Kind, a.Rank, a.Kind, a.Generation)
	})
	return used, err
}

// AddArtifact records an artifact whose blobs are whole, and forgets those that it replaces. It is superseded if its
// generation is taken, or if the job has ended or been collected since it was read.
func (s *Store) AddArtifact(ctx context.Context, job Job, a Artifact, limit int64) error {
	return s.write(ctx, func(t *tx) error {
		if err := t.lockRun(a.RunID); err != nil {
			return err
		}
		var current bool
		err := t.get(&current, `SELECT uncollected AND (finished_at > 0) = ? AND NOT EXISTS
			(SELECT 1 FROM artifacts WHERE run_id = ? AND kind = ? AND node_rank = ? AND generation >= ?) FROM jobs WHERE id = ?`,
			job.FinishedAt > 0, a.RunID, a.Kind, a.Rank, a.Generation, job.ID)
		if err != nil {
			return err
		} else if !current {
			return ErrSuperseded
		}
		var used int64
		if err := t.get(&used, bytesBeside, a.RunID, a.Kind, a.Rank, a.Kind, a.Generation); err != nil {
			return err
		} else if used+a.Bytes > limit {
			return ErrArtifactLimit
		}
		if a.Kind == Outputs {
			err = t.dropOutputsBefore(job)
		} else {
			err = t.exec(`DELETE FROM artifacts WHERE run_id = ? AND kind = ? AND node_rank = ? AND generation <= ?`,
				a.RunID, a.Kind, a.Rank, a.Generation-keptCheckpoints)
		}
		if err != nil {
			return err
		}
		t.touch(RunTopic(a.RunID))
		return t.exec(`INSERT INTO artifacts (run_id, kind, node_rank, generation, name, files, bytes, saved_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			a.RunID, a.Kind, a.Rank, a.Generation, a.Name, a.Files, a.Bytes, Now())
	})
}

// dropOutputsBefore covers every rank, so that a gang's outputs are never those of two attempts.
func (t *tx) dropOutputsBefore(job Job) error {
	return t.exec(`DELETE FROM artifacts WHERE run_id = ? AND kind = 'outputs' AND generation < ?`, job.RunID, job.Attempt)
}

// DeletedBlobOwners returns up to limit deleted runs that may still have blobs.
func (s *Store) DeletedBlobOwners(ctx context.Context, limit int) ([]string, error) {
	var ids []string
	err := s.list(ctx, &ids, `SELECT o.run_id FROM blob_owners o LEFT JOIN runs r ON r.id = o.run_id WHERE r.id IS NULL OR r.deleted LIMIT ?`, limit)
	return ids, err
}

// ForgetArtifacts follows the deletion of a run's blobs.
func (s *Store) ForgetArtifacts(ctx context.Context, runID string) error {
	return s.write(ctx, func(t *tx) error {
		return t.execAll([]string{`DELETE FROM artifacts WHERE run_id = ?`, `DELETE FROM blob_owners WHERE run_id = ?`}, runID)
	})
}
