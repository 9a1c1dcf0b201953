package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

// Run is a row of the read model of runs.
type Run struct {
	Number          int64         `db:"number"`
	ID              string        `db:"id"`
	Project         string        `db:"project"`
	Name            string        `db:"name"`
	Type            spec.Type     `db:"type"`
	User            string        `db:"user_name"`
	ByAdmin         bool          `db:"by_admin"`
	Priority        int           `db:"priority"`
	PriorityVersion int           `db:"priority_version"`
	Status          api.RunStatus `db:"status"`
	Reason          api.Reason    `db:"reason"`
	Message         string        `db:"message"`
	WaitingOn       api.WhyCode   `db:"waiting_on"`
	Attempt         int           `db:"attempt"`
	Version         int64         `db:"version"`
	Revision        int           `db:"revision"`
	// FirstReplica is the first of a schedule's latest trigger.
	FirstReplica int `db:"first_replica"`
	// Config is canonical JSON without env values or passwords.
	Config         string `db:"config"`
	IdempotencyKey string `db:"idempotency_key"`
	WorkflowID     string `db:"workflow_id"`
	SubmittedAt    Micros `db:"submitted_at"`
	StartedAt      Micros `db:"started_at"`
	FinishedAt     Micros `db:"finished_at"`
	Deleted        bool   `db:"deleted"`
}

// CreateRun stores a submitted run with its first revision. If its owner has used the
// idempotency key before, it stores nothing and returns that earlier run.
func (s *Store) CreateRun(ctx context.Context, run Run, config *spec.Run) (Run, error) {
	run.Status, run.Revision = api.RunSubmitted, 1
	err := s.write(ctx, func(t *tx) error {
		var err error
		if run.Config, err = redacted(config); err != nil {
			return err
		}
		err = t.get(&run.Number, `INSERT INTO runs
			(id, project, name, type, user_name, by_admin, priority, status, config, idempotency_key, workflow_id, submitted_at)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number`,
			run.ID, run.Project, run.Name, run.Type, run.User, run.ByAdmin, run.Priority, run.Status, run.Config,
			run.IdempotencyKey, run.WorkflowID, run.SubmittedAt)
		if err != nil {
			return err
		}
		t.touch(RunsTopic(run.Project))
		if err := t.addRevision(run.ID, Revision{Number: 1, Generation: 1, Config: config}); err != nil {
			return err
		}
		return t.runEvent(run.Project, run.ID, "Submitted by "+run.User)
	})
	if !isUniqueViolation(err) {
		return run, err
	}
	if earlier, found, err := s.RunByIdempotencyKey(ctx, run.Project, run.User, run.IdempotencyKey); found || err != nil {
		return earlier, err
	}
	if active, err := s.FindRun(ctx, run.Project, run.Name); err == nil && active.User != run.User {
		return Run{}, refusal.New(refusal.Conflict, "%s is %s's run, and is still active: choose another name", run.Name, active.User)
	}
	return Run{}, refusal.New(refusal.Conflict, "a run named %s is still active: stop it, or choose another name", run.Name)
}

// RunByIdempotencyKey finds the run that a user submitted under a key.
func (s *Store) RunByIdempotencyKey(ctx context.Context, project, user, key string) (run Run, found bool, err error) {
	if key == "" {
		return Run{}, false, nil
	}
	err = s.get(ctx, &run, `SELECT * FROM runs WHERE project = ? AND user_name = ? AND idempotency_key = ? AND idempotency_key <> ''`,
		project, user, key)
	if errors.Is(err, sql.ErrNoRows) {
		return Run{}, false, nil
	}
	return run, err == nil, err
}

// Run returns a run of any project by ID.
func (s *Store) Run(ctx context.Context, id string) (Run, error) {
	var run Run
	err := s.get(ctx, &run, `SELECT * FROM runs WHERE id = ?`, id)
	return run, orNotFound(err, "there is no run with the ID %s", id)
}

// FindRun returns a project's run by ID, or the newest one of that name.
func (s *Store) FindRun(ctx context.Context, project, nameOrID string) (Run, error) {
	query := `SELECT * FROM runs WHERE project = ? AND name = ? AND NOT deleted ORDER BY number DESC LIMIT 1`
	if nameOrID != "" && nameOrID[0] >= '0' && nameOrID[0] <= '9' {
		query = `SELECT * FROM runs WHERE project = ? AND id = ? AND NOT deleted`
	}
	var run Run
	err := s.get(ctx, &run, query, project, storable(nameOrID))
	return run, orNotFound(err, "project %s has no run %q", project, nameOrID)
}

// RunNames maps run IDs to names.
func (s *Store) RunNames(ctx context.Context, ids []string) (map[string]string, error) {
	var runs []Run
	if err := s.listIn(ctx, &runs, `SELECT id, name FROM runs WHERE id IN (?)`, ids); err != nil {
		return nil, err
	}
	names := make(map[string]string, len(runs))
	for _, run := range runs {
		names[run.ID] = run.Name
	}
	return names, nil
}

// WaitingRuns counts a project's runs that have not been placed.
func (s *Store) WaitingRuns(ctx context.Context, project string) (int, error) {
	var count int
	err := s.get(ctx, &count, `SELECT COUNT(*) FROM runs WHERE project = ? AND status IN ('submitted', 'pending')`, project)
	return count, err
}

// ActiveRunsAfter pages through the unfinished runs of all projects, oldest first.
func (s *Store) ActiveRunsAfter(ctx context.Context, number int64, limit int) ([]Run, error) {
	var runs []Run
	err := s.list(ctx, &runs, `SELECT * FROM runs WHERE finished_at = 0 AND number > ? ORDER BY number LIMIT ?`, number, limit)
	return runs, err
}

// UnsettledRuns returns the unfinished runs that are not simply waiting as they were submitted.
// These are the ones that a crash can leave with work half done.
func (s *Store) UnsettledRuns(ctx context.Context) ([]Run, error) {
	var runs []Run
	err := s.list(ctx, &runs, `SELECT * FROM runs WHERE finished_at = 0 AND (status <> 'pending' OR priority_version > 0
		OR type = 'service' OR id IN (SELECT run_id FROM leases)) ORDER BY number`)
	return runs, err
}

// SetPriority changes an unfinished run's priority and returns the run.
func (s *Store) SetPriority(ctx context.Context, id string, priority int) (Run, error) {
	var run Run
	err := s.write(ctx, func(t *tx) error {
		err := t.get(&run, `UPDATE runs SET priority = ?, priority_version = priority_version + 1
			WHERE id = ? AND finished_at = 0 RETURNING *`, priority, id)
		if errors.Is(err, sql.ErrNoRows) {
			return refusal.New(refusal.Conflict, "the run has finished, so its priority no longer matters")
		}
		t.touch(RunsTopic(run.Project), RunTopic(id))
		return err
	})
	return run, err
}

// UnstartedRuns returns the runs submitted before a time whose workflows have never reported.
func (s *Store) UnstartedRuns(ctx context.Context, before Micros) ([]Run, error) {
	var runs []Run
	err := s.list(ctx, &runs, `SELECT * FROM runs WHERE project IN (SELECT name FROM projects) AND status = 'submitted'
		AND version = 0 AND submitted_at < ?`, before)
	return runs, err
}
