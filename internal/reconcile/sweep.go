package reconcile

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/wire"
)

const (
	// auditBatch is how many active runs each sweep checks one by one, in case Temporal's list has missed one.
	auditBatch = 10
	// listLag is how far Temporal's list of closed workflows may be behind.
	listLag = time.Minute
)

// sweep remembers how far the looks for lost workflows have come.
type sweep struct {
	*Reconciler
	listed  time.Time
	audited int64
	// synced is what each project's broker is known to have heard.
	synced map[string]versions
}

func (s *sweep) once(ctx context.Context) error {
	return errors.Join(s.reapAborted(ctx), s.auditRuns(ctx), s.eachProject(ctx, s.auditProject), s.eachProject(ctx, s.resync))
}

// reapAborted finds the runs whose workflows were terminated or failed. Instances and brokers are auditProject's.
func (s *sweep) reapAborted(ctx context.Context) error {
	began := time.Now()
	since := time.Unix(0, 0)
	if !s.listed.IsZero() {
		since = s.listed.Add(-listLag)
	}
	ids, err := s.Workflows.Aborted(ctx, since)
	if err != nil {
		return err
	}
	for _, id := range ids {
		// The ID is kind/project/name/short ID, and a name has one active run.
		parts := strings.Split(id, "/")
		if len(parts) != 4 || parts[0] != "run" && parts[0] != "reap" {
			continue
		}
		if run, missing := s.Store.FindRun(ctx, parts[1], parts[2]); missing == nil && !run.Status.Final() {
			_, failed := repairRun(ctx, s.Plant, run.ID)
			err = errors.Join(err, failed)
		}
	}
	if err == nil {
		s.listed = began
	}
	return err
}

// auditRuns checks every run that has not reached the queue, and the next few of all the others.
func (s *sweep) auditRuns(ctx context.Context) error {
	runs, err := s.Store.ActiveRunsAfter(ctx, s.audited, auditBatch)
	if err != nil {
		return err
	}
	if s.audited = 0; len(runs) == auditBatch {
		s.audited = runs[auditBatch-1].Number
	}
	unstarted, err := s.Store.UnstartedRuns(ctx, store.At(time.Now().Add(-time.Second)))
	for _, run := range append(runs, unstarted...) {
		_, failed := repairRun(ctx, s.Plant, run.ID)
		err = errors.Join(err, failed)
	}
	return err
}

// auditProject restarts a missing broker and missing instance workflows.
func (s *sweep) auditProject(ctx context.Context, project string) error {
	running, err := s.Workflows.Running(ctx, wire.BrokerID(project))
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
		err = errors.Join(err, failed)
	}
	return err
}
