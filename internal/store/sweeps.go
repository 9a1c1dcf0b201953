package store

import (
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// Sweep is how far a sweep has come.
type Sweep struct {
	RunID       string `db:"run_id"`
	Total       int    `db:"total"`
	MaxRunning  int    `db:"max_running"`
	MaxFailures int    `db:"max_failures"`
	// Started counts the points that have a row, and the next three those of them that have ended.
	Started int `db:"started"`
	Done    int `db:"done"`
	Failed  int `db:"failed"`
	Stopped int `db:"stopped"`
	// CutOff counts those of Stopped that passed a limit of their own. It is read only where MaxFailures is set.
	CutOff int `db:"cut_off"`
	// Closed means that no further point may start.
	Closed bool `db:"closed"`
	// ProgressAt is when a point last started, or ended and so made way for the next.
	ProgressAt Micros `db:"progress_at"`
	// Active says that some point is not final, and Pending counts those that wait to try again.
	Active  bool `db:"active"`
	Pending int  `db:"pending"`
}

// Unended counts the points that have started, and are not yet known to have ended.
func (s Sweep) Unended() int { return s.Started - s.Done - s.Failed - s.Stopped }

// Failures counts towards max_failures. Code that hangs is as broken as code that crashes.
func (s Sweep) Failures() int { return s.Failed + s.CutOff }

// TooManyFailed reports whether max_failures is reached.
func (s Sweep) TooManyFailed() bool { return s.MaxFailures > 0 && s.Failures() >= s.MaxFailures }

// Waiting counts the points that may yet start.
func (s Sweep) Waiting() int {
	if s.Closed || s.TooManyFailed() {
		return 0
	}
	return s.Total - s.Started
}

const activeStatuses = `('provisioning', 'running', 'pending', 'terminating')`

// cutOff is Sweep.CutOff, of the sweep s and its run r.
const cutOff = `CASE WHEN s.max_failures = 0 OR s.stopped = 0 THEN 0 ELSE (SELECT COUNT(*) FROM runs p WHERE p.project = r.project AND p.sweep_id = r.id
	AND p.status = 'terminated' AND p.reason IN ('` + string(api.ReasonMaxDuration) + `', '` + string(api.ReasonLowUtilization) + `')) END AS cut_off`

const selectSweeps = `SELECT s.run_id, r.points AS total, s.max_running, s.max_failures, s.started, s.done, s.failed, s.stopped, s.progress_at,
	` + cutOff + `,
	s.closed OR r.finished_at > 0 AS closed,
	EXISTS (SELECT 1 FROM runs p WHERE p.project = r.project AND p.sweep_id = r.id AND p.status IN ` + activeStatuses + `) AS active,
	(SELECT COUNT(*) FROM runs p WHERE p.project = r.project AND p.sweep_id = r.id AND p.status = 'pending' AND NOT p.counted) AS pending
	FROM sweeps s JOIN runs r ON r.id = s.run_id `

// putSweep stores the size and the limits of a sweep that has not started.
func (t *tx) putSweep(runID string, sweep *spec.Sweep) error {
	if err := t.exec(`UPDATE runs SET points = ? WHERE id = ?`, sweep.Total(), runID); err != nil {
		return err
	}
	return t.exec(`INSERT INTO sweeps (run_id, max_running, max_failures) VALUES (?, ?, ?)
		ON CONFLICT (run_id) DO UPDATE SET max_running = excluded.max_running, max_failures = excluded.max_failures`,
		runID, sweep.MaxRunning, sweep.MaxFailures)
}

// Sweep returns a sweep by the ID of its run.
func (s *Store) Sweep(ctx context.Context, id string) (Sweep, error) {
	var sweep Sweep
	err := s.get(ctx, &sweep, selectSweeps+`WHERE s.run_id = ?`, id)
	return sweep, orNotFound(err, "the run %s is no sweep", id)
}

// SweepCounts returns the counts of those of some runs that are sweeps, by ID.
func (s *Store) SweepCounts(ctx context.Context, ids []string) (map[string]api.Sweep, error) {
	var sweeps []Sweep
	err := s.listIn(ctx, &sweeps, selectSweeps+`WHERE s.run_id IN (?)`, ids)
	counts := make(map[string]api.Sweep, len(sweeps))
	for _, sweep := range sweeps {
		counts[sweep.RunID] = api.Sweep{
			Total: sweep.Total, Waiting: sweep.Waiting() + sweep.Pending, Running: sweep.Unended() - sweep.Pending,
			Done: sweep.Done, Failed: sweep.Failed, Stopped: sweep.Stopped + sweep.Total - sweep.Started - sweep.Waiting(),
		}
	}
	return counts, err
}

// CloseSweep lets no further point start.
func (s *Store) CloseSweep(ctx context.Context, sweep Run) error {
	return s.write(ctx, func(t *tx) error {
		changed, err := t.update(`UPDATE sweeps SET closed = TRUE WHERE run_id = ? AND NOT closed`, sweep.ID)
		if changed {
			t.touch(RunsTopic(sweep.Project), RunTopic(sweep.ID))
		}
		return err
	})
}

// Points pages through a sweep's points that have started and are not deleted, by index. The first page is after -1.
func (s *Store) Points(ctx context.Context, sweepID string, afterIndex, limit int) ([]Run, error) {
	var points []Run
	err := s.list(ctx, &points, `SELECT `+listedRunColumns+` FROM runs WHERE sweep_id = ? AND sweep_id <> '' AND point_index > ? AND NOT deleted
		ORDER BY point_index LIMIT ?`, sweepID, afterIndex, limit)
	return points, err
}

// ActivePoints returns a sweep's points that have started and are not final.
func (s *Store) ActivePoints(ctx context.Context, sweep Run) ([]Run, error) {
	var points []Run
	err := s.list(ctx, &points, `SELECT hold_version, `+listedRunColumns+` FROM runs WHERE project = ? AND sweep_id = ? AND status IN `+activeStatuses,
		sweep.Project, sweep.ID)
	return points, err
}

// DoneIndices lists those of a sweep's points that ended done, ascending.
func (s *Store) DoneIndices(ctx context.Context, sweep Run) ([]int, error) {
	var indices []int
	err := s.list(ctx, &indices, `SELECT point_index FROM runs WHERE project = ? AND sweep_id = ? AND status = 'done' ORDER BY point_index`, sweep.Project, sweep.ID)
	return indices, err
}
