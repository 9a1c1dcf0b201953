package store

import (
	"context"
	"strconv"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

// Submission is a run to store, with its configuration.
type Submission struct {
	Run
	Config *spec.Run
	// Defaults are those of Config's keys that its project's policy filled in.
	Defaults spec.Defaults
	// MaxWaiting is the most runs that its owner may have waiting with it, or 0 for no limit.
	MaxWaiting int
}

// CreateRun is CreateRuns for one.
func (s *Store) CreateRun(ctx context.Context, run Run, config *spec.Run) (Run, error) {
	runs, err := s.CreateRuns(ctx, []Submission{{Run: run, Config: config}})
	if err != nil {
		return Run{}, err
	}
	return runs[0], nil
}

// CreateRuns stores all of some runs, each with its first revision, or none. A run may depend on those before it. If their
// owner has used the first one's idempotency key before, it stores nothing and returns those earlier runs.
func (s *Store) CreateRuns(ctx context.Context, submissions []Submission) ([]Run, error) {
	var runs []Run
	first := submissions[0]
	err := s.write(ctx, func(t *tx) error {
		for i, submission := range submissions {
			run := submission.Run
			run.Status, run.IdempotencyKey = api.RunSubmitted, keyOfPart(first.IdempotencyKey, i)
			err := t.insertRun(&run, submission.Config, "Submitted by "+run.User)
			if runs = append(runs, run); err != nil {
				return err
			}
			if err := t.addDependencies(run, submission.Config); err != nil {
				return err
			}
			if err := t.noteDefaults(run.ID, submission.Defaults); err != nil {
				return err
			}
		}
		if first.MaxWaiting == 0 {
			return nil
		}
		// The lock has one user's submissions count in turn, so that each sees those before it.
		if err := t.list(new([]string), t.forChange(`SELECT name FROM users WHERE name = ?`), first.User); err != nil {
			return err
		}
		return checkWaiting(t.list, first.Project, first.User, 0, first.MaxWaiting)
	})
	if !isUniqueViolation(err) {
		return runs, err
	}
	if earlier, err := s.RunsByIdempotencyKey(ctx, first.Project, first.User, first.IdempotencyKey); len(earlier) > 0 || err != nil {
		return earlier, err
	}
	run := runs[len(runs)-1]
	if active, err := s.FindRun(ctx, run.Project, run.Name); err == nil && active.User != run.User {
		return nil, refusal.New(refusal.Conflict, "%s is %s's run, and is still active: choose another name", run.Name, active.User)
	}
	return nil, refusal.New(refusal.Conflict, "a run named %s is still active: stop it, or choose another name", run.Name)
}

func (t *tx) noteDefaults(runID string, defaults spec.Defaults) error {
	if len(defaults) == 0 {
		return nil
	}
	return t.exec(`UPDATE run_revisions SET defaults = ? WHERE run_id = ?`, JSON[spec.Defaults]{defaults}, runID)
}

// CheckWaiting returns the refusal that CreateRuns would for some more runs of a user.
func (s *Store) CheckWaiting(ctx context.Context, project, user string, more, limit int) error {
	return checkWaiting(s.lister(ctx), project, user, more, limit)
}

// checkWaiting counts a sweep as one run for as long as it has points to start.
func checkWaiting(list lister, project, user string, more, limit int) error {
	var count []int
	err := list(&count, `SELECT COUNT(*) FROM runs WHERE user_name = ? AND project = ? AND finished_at = 0 AND sweep_id || '' = ''
		AND (status IN ('submitted', 'pending') OR points > 0 AND EXISTS (SELECT 1 FROM sweeps WHERE run_id = runs.id AND started < runs.points AND NOT closed))`,
		user, project)
	if err != nil || count[0]+more <= limit {
		return err
	}
	return refusal.New(refusal.Forbidden, "%s would have %d runs waiting, and the max_waiting_per_user of project %s is %d: submit again when some have started, or use a sweep, which counts as one",
		user, count[0]+more, project, limit)
}

// keyOfPart gives each run of a pipeline an idempotency key. No request can bring one with a line break.
func keyOfPart(key string, part int) string {
	if key == "" || part == 0 {
		return key
	}
	return key + "\n" + strconv.Itoa(part)
}

// RunsByIdempotencyKey finds the run or the pipeline that a user submitted under a key.
func (s *Store) RunsByIdempotencyKey(ctx context.Context, project, user, key string) (runs []Run, err error) {
	for {
		run, found, err := s.RunByIdempotencyKey(ctx, project, user, keyOfPart(key, len(runs)))
		if !found {
			return runs, err
		}
		runs = append(runs, run)
	}
}

// insertRun fills in what the configuration and the database add to a run.
func (t *tx) insertRun(run *Run, config *spec.Run, event string) (err error) {
	if run.Config, err = redacted(config); err != nil {
		return err
	}
	for _, repo := range config.Repos {
		run.GitCommit, run.GitDirty = repo.Commit, repo.Dirty
	}
	run.Revision = 1
	err = t.get(&run.Number, `INSERT INTO runs (id, project, name, type, user_name, by_admin, priority, priority_version, hold_version, status,
			config, idempotency_key, workflow_id, submitted_at, sweep_id, point_index, params, git_commit, git_dirty)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number`,
		run.ID, run.Project, run.Name, run.Type, run.User, run.ByAdmin, run.Priority, run.PriorityVersion, run.HoldVersion, run.Status,
		run.Config, run.IdempotencyKey, run.WorkflowID, run.SubmittedAt, run.SweepID, run.PointIndex, run.Params, run.GitCommit, run.GitDirty)
	if err != nil {
		return err
	}
	t.touch(RunsTopic(run.Project))
	if err := t.addRevision(run.ID, Revision{Number: 1, Generation: 1, Config: config}); err != nil {
		return err
	}
	if config.Sweep != nil {
		run.Points = config.Sweep.Total()
		if err := t.putSweep(run.ID, config.Sweep); err != nil {
			return err
		}
	}
	return t.runEvent(run.Project, run.ID, event)
}
