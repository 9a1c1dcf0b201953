package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/berth-run/berth/internal/api"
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
	// FirstReplica is the first of a schedule's latest trigger, or the oldest that a service had when it last followed its load.
	FirstReplica int `db:"first_replica"`
	// Config is canonical JSON without env values or passwords.
	Config         string `db:"config"`
	IdempotencyKey string `db:"idempotency_key"`
	WorkflowID     string `db:"workflow_id"`
	SubmittedAt    Micros `db:"submitted_at"`
	StartedAt      Micros `db:"started_at"`
	FinishedAt     Micros `db:"finished_at"`
	Deleted        bool   `db:"deleted"`

	Held        bool `db:"held"`
	HoldVersion int  `db:"hold_version"`
	// Points is a sweep's total, and 0 for any other run.
	Points int `db:"points"`
	// SweepID is set for a point, with the three fields after it.
	SweepID    string            `db:"sweep_id"`
	PointIndex int               `db:"point_index"`
	Params     JSON[spec.Params] `db:"params"`
	Counted    bool              `db:"counted"`

	Results      JSON[api.Results] `db:"results"`
	OutputsError string            `db:"outputs_error"`
	GitCommit    string            `db:"git_commit"`
	GitDirty     bool              `db:"git_dirty"`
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
	query := `SELECT * FROM runs WHERE project = ? AND ` + nameOrIDColumn(nameOrID) + ` = ? AND NOT deleted ORDER BY number DESC LIMIT 1`
	var run Run
	err := s.get(ctx, &run, query, project, storable(nameOrID))
	return run, orNotFound(err, "project %s has no run %q", project, nameOrID)
}

// nameOrIDColumn tells the two apart: an ID starts with a digit, and a name with a letter.
func nameOrIDColumn(nameOrID string) string {
	if nameOrID != "" && nameOrID[0] >= '0' && nameOrID[0] <= '9' {
		return "id"
	}
	return "name"
}

// RunNames maps run IDs to names.
func (s *Store) RunNames(ctx context.Context, ids []string) (map[string]string, error) {
	return s.RunNamesFor(ctx, "", ids)
}

// RunNamesFor is RunNames for the members of a project, unless that is empty. To them another project's run has no name.
func (s *Store) RunNamesFor(ctx context.Context, project string, ids []string) (map[string]string, error) {
	var runs []Run
	if err := s.listIn(ctx, &runs, `SELECT id, project, name FROM runs WHERE id IN (?)`, ids); err != nil {
		return nil, err
	}
	names := make(map[string]string, len(runs))
	for _, run := range runs {
		if names[run.ID] = run.Name; project != "" && run.Project != project {
			names[run.ID] = api.RunOf(run.Project)
		}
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
		OR hold_version > 0 OR type = 'service' OR id IN (SELECT run_id FROM leases)
		OR id IN (SELECT run_id FROM jobs WHERE uncollected)) ORDER BY number`)
	return runs, err
}

// UnstartedRuns returns the runs submitted before a time whose workflows have never reported.
func (s *Store) UnstartedRuns(ctx context.Context, before Micros) ([]Run, error) {
	var runs []Run
	err := s.list(ctx, &runs, `SELECT * FROM runs WHERE project IN (SELECT name FROM projects) AND status = 'submitted'
		AND version = 0 AND submitted_at < ?`, before)
	return runs, err
}
