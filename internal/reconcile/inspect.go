package reconcile

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/health"
	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/wire"
)

const (
	// auditBatch is how many active runs each inspection checks one by one, in case Temporal's lists have missed one. At the
	// default pause, a full queue takes an hour.
	auditBatch = 50
	// reportedEvery is how many inspections pass between two looks at Temporal's list of failing workflows, which reads all open ones.
	reportedEvery = 4
	// listLag is how far Temporal's list of closed workflows may be behind.
	listLag = time.Minute
)

// inspection remembers how far the looks for lost workflows have come.
type inspection struct {
	*Reconciler
	every   time.Duration
	count   int
	listed  time.Time
	audited int64
	// failing has the IDs of the workflows that recheckFailing follows.
	failing map[string]bool
	// synced is what each project's broker is known to have heard.
	synced map[string]versions
}

func (s *inspection) once(ctx context.Context) error {
	_, err := SettleBrokers(ctx, s.Plant)
	return errors.Join(err, s.recheckFailing(ctx), s.reapAborted(ctx), s.auditReported(ctx), s.auditRuns(ctx),
		s.eachProject(ctx, s.auditProject), s.eachProject(ctx, s.resync))
}

// reapAborted finds the runs whose workflows were terminated or failed. Instances and brokers are auditProject's.
func (s *inspection) reapAborted(ctx context.Context) error {
	began := time.Now()
	since := time.Unix(0, 0)
	if !s.listed.IsZero() {
		since = s.listed.Add(-listLag)
	}
	ids, err := s.Workflows.Aborted(ctx, since)
	if err == nil {
		err = s.auditListed(ctx, ids)
	}
	if err == nil {
		s.listed = began
	}
	return err
}

func (s *inspection) auditReported(ctx context.Context) error {
	if s.count++; s.count%reportedEvery != 0 {
		return nil
	}
	ids, err := s.Workflows.ReportedFailing(ctx)
	if err != nil {
		return err
	}
	return s.auditListed(ctx, ids)
}

// auditListed checks the active runs that some workflows belong to.
func (s *inspection) auditListed(ctx context.Context, workflowIDs []string) (err error) {
	for _, id := range workflowIDs {
		// The ID is kind/project/name/short ID, and a name has one active run.
		parts := strings.Split(id, "/")
		if len(parts) != 4 || parts[0] != "run" && parts[0] != "reap" {
			continue
		}
		run, failed := s.Store.FindRun(ctx, parts[1], parts[2])
		if failed == nil && !run.Status.Final() {
			failed = s.auditRun(ctx, run)
		}
		if refusal.KindOf(failed) != refusal.NotFound {
			err = errors.Join(err, failed)
		}
	}
	return err
}

func (s *inspection) auditRun(ctx context.Context, run store.Run) error {
	running, err := s.check(ctx, store.FailingWorkflow{WorkflowID: run.WorkflowID, Project: run.Project, RunID: run.ID})
	if err == nil && !running {
		_, err = repairRun(ctx, s.Plant, run.ID)
	}
	return err
}

// auditRuns checks every run that has not reached the queue, and the next few of all the others.
func (s *inspection) auditRuns(ctx context.Context) error {
	runs, err := s.Store.ActiveRunsAfter(ctx, s.audited, auditBatch)
	if err != nil {
		return err
	}
	if s.audited = 0; len(runs) == auditBatch {
		s.audited = runs[auditBatch-1].Number
	}
	unstarted, err := s.Store.UnstartedRuns(ctx, store.At(time.Now().Add(-time.Second)))
	for _, run := range append(runs, unstarted...) {
		err = errors.Join(err, s.auditRun(ctx, run))
	}
	return err
}

// auditProject restarts a missing broker and missing instance workflows, and ends the windows of hosts that are away.
func (s *inspection) auditProject(ctx context.Context, project string) error {
	metrics.BrokerReplacements(project).Add(0) // an alert cannot see a counter rise to its first value
	broker, err := s.Store.BrokerOf(ctx, project)
	if err != nil {
		return err
	}
	running, err := s.check(ctx, store.FailingWorkflow{WorkflowID: wire.BrokerID(broker), Project: project})
	if err == nil && !running {
		err = signals.ToBroker(ctx, s.Workflows, project, wire.Capacity, wire.Holdings{})
	}
	if err != nil {
		return err
	}
	instances, err := s.Store.Instances(ctx, project)
	for _, instance := range instances {
		running, failed := s.Workflows.Running(ctx, instance.WorkflowID)
		if failed == nil && !running {
			failed = s.Workflows.ToInstance(ctx, instance, wire.Refresh)
		}
		err = errors.Join(err, failed, health.EndOverrunWindow(ctx, s.Plant, instance))
	}
	return err
}
