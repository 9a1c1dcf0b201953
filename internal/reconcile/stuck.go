package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// minStuckAfter outlasts a worker's death, after which a task times out once and then succeeds.
const minStuckAfter = 10 * time.Second

// stuckAfter is how long a workflow fails at one position before it is reported. A broker is replaced after twice that.
func (s *inspection) stuckAfter() time.Duration { return max(2*s.every, minStuckAfter) }

// recheckFailing looks again at every workflow that was failing.
func (s *inspection) recheckFailing(ctx context.Context) error {
	known, err := s.Store.FailingWorkflows(ctx)
	if err != nil {
		return err
	}
	clear(s.failing)
	for _, w := range known {
		s.failing[w.WorkflowID] = true
		err = errors.Join(err, s.recheck(ctx, w))
	}
	return err
}

func (s *inspection) recheck(ctx context.Context, w store.FailingWorkflow) error {
	condition, err := s.Workflows.Condition(ctx, w.WorkflowID)
	switch lasted := time.Since(w.Since.Time()); {
	case err != nil:
		return err
	case condition.Position != w.Position:
		delete(s.failing, w.WorkflowID)
		return s.Store.ForgetFailingWorkflow(ctx, w.WorkflowID)
	case w.Stuck && w.RunID == "" && lasted >= 2*s.stuckAfter():
		slog.Error("replacing a broker that is stuck; its queue and leases carry over", "project", w.Project, "cause", condition.Cause)
		if err := s.Workflows.ReplaceBroker(ctx, w.Project, condition.Execution, "It was stuck: "+condition.Cause); err != nil {
			return err
		}
		metrics.BrokerReplacements(w.Project).Inc()
		return s.Store.ForgetFailingWorkflow(ctx, w.WorkflowID)
	case !w.Stuck && lasted >= s.stuckAfter():
		slog.Error("a workflow is stuck", "workflow", w.WorkflowID, "cause", condition.Cause)
		w.Stuck, w.Cause = true, condition.Cause
		return s.Store.SaveFailingWorkflow(ctx, w)
	}
	return nil
}

// check reports whether a workflow is open, and has later inspections follow it if it is failing.
func (s *inspection) check(ctx context.Context, w store.FailingWorkflow) (running bool, err error) {
	condition, err := s.Workflows.Condition(ctx, w.WorkflowID)
	if err != nil || condition.Position == "" || s.failing[w.WorkflowID] {
		return condition.Running, err
	}
	w.Position, w.Cause, w.Since, s.failing[w.WorkflowID] = condition.Position, condition.Cause, store.Now(), true
	return true, s.Store.SaveFailingWorkflow(ctx, w)
}

// StuckNotice is what /healthz says of stuck workflows. A stuck broker is an error, since no run of its project can start.
// Stuck runs are only a further line. Neither is named, as anybody may ask.
func StuckNotice(ctx context.Context, db *store.Store) (string, error) {
	stuck, err := db.CountStuck(ctx, "")
	switch {
	case stuck.Brokers > 0:
		return "", refusal.New(refusal.Unavailable, "a project's broker is stuck, and is about to be replaced; the server's log has the cause")
	case stuck.Runs > 0:
		return fmt.Sprintf("stuck runs: %d\n", stuck.Runs), nil
	}
	return "", err
}
