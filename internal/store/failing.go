package store

import "context"

// FailingWorkflow is a broker or a run whose workflow was last seen failing.
type FailingWorkflow struct {
	WorkflowID string `db:"workflow_id"`
	Project    string `db:"project"`
	// RunID is empty for a broker.
	RunID string `db:"run_id"`
	// Position is where it has failed ever since Since.
	Position string `db:"position"`
	Cause    string `db:"cause"`
	Since    Micros `db:"since"`
	// Stuck means that this has lasted long enough to be reported.
	Stuck bool `db:"stuck"`
}

// FailingWorkflows lists those of every project, stuck or not yet. They are few.
func (s *Store) FailingWorkflows(ctx context.Context) ([]FailingWorkflow, error) {
	var failing []FailingWorkflow
	err := s.list(ctx, &failing, `SELECT * FROM failing_workflows ORDER BY workflow_id`)
	return failing, err
}

// Stuck counts the workflows that are.
type Stuck struct {
	Brokers int `db:"brokers"`
	Runs    int `db:"runs"`
}

// CountStuck counts in one project, or in all if it is empty.
func (s *Store) CountStuck(ctx context.Context, project string) (Stuck, error) {
	var stuck Stuck
	err := s.get(ctx, &stuck, `SELECT COUNT(CASE WHEN run_id = '' THEN 1 END) AS brokers, COUNT(CASE WHEN run_id <> '' THEN 1 END) AS runs
		FROM failing_workflows WHERE stuck AND ? IN ('', project)`, project)
	return stuck, err
}

// WhyStuck returns the cause if a run's workflow is stuck, and otherwise nothing.
func (s *Store) WhyStuck(ctx context.Context, run Run) (string, error) {
	var cause string
	err := s.get(ctx, &cause, `SELECT COALESCE(MAX(cause), '') FROM failing_workflows WHERE workflow_id = ? AND stuck`, run.WorkflowID)
	return cause, err
}

// SaveFailingWorkflow adds or replaces one.
func (s *Store) SaveFailingWorkflow(ctx context.Context, w FailingWorkflow) error {
	return s.write(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO failing_workflows (workflow_id, project, run_id, position, cause, since, stuck) VALUES (?, ?, ?, ?, ?, ?, ?)
			ON CONFLICT (workflow_id) DO UPDATE SET position = excluded.position, cause = excluded.cause, since = excluded.since, stuck = excluded.stuck`,
			w.WorkflowID, w.Project, w.RunID, w.Position, storable(w.Cause), w.Since, w.Stuck)
	})
}

// ForgetFailingWorkflow removes one that has got further or has ended.
func (s *Store) ForgetFailingWorkflow(ctx context.Context, workflowID string) error {
	return s.write(ctx, func(t *tx) error { return t.exec(`DELETE FROM failing_workflows WHERE workflow_id = ?`, workflowID) })
}
