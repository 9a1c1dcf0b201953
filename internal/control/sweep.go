package control

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/courier"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// DefaultSweepEvery is the pause between looks for workflows that were terminated.
const DefaultSweepEvery = 15 * time.Second

const (
	// strayFactor times the sweep's pause is that between looks for stray machines.
	strayFactor = 20
	expireEvery = time.Hour
	// auditBatch is how many active runs each sweep checks one by one, in case Temporal's list has missed one.
	auditBatch = 10
	// listLag is how far Temporal's list of closed workflows may be behind.
	listLag = time.Minute
	// uploadGrace is how long an upload that no run refers to is kept.
	uploadGrace = 24 * time.Hour
)

// Maintain repairs what crashes and people have broken, and expires old data, until the context ends.
// Several processes may run it at once.
func (s *Service) Maintain(ctx context.Context) {
	for err := s.resume(ctx); err != nil; err = s.resume(ctx) {
		if plant.Pause(ctx, time.Second) != nil {
			return
		}
		slog.Warn("resuming after the start failed, and is tried again", "error", err)
	}
	every := cmp.Or(s.SweepEvery, DefaultSweepEvery)
	sweep := &sweep{Service: s, told: map[string]versions{}}
	var all sync.WaitGroup
	all.Go(func() { repeat(ctx, every, "sweep", sweep.once) })
	all.Go(func() { repeat(ctx, strayFactor*every, "look for stray machines", s.sweepMachines) })
	all.Go(func() { repeat(ctx, expireEvery, "expire old data", s.expire) })
	all.Wait()
}

func repeat(ctx context.Context, every time.Duration, what string, do func(context.Context) error) {
	for {
		if err := do(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("maintenance failed, and is tried again later", "task", what, "error", err)
		}
		if plant.Pause(ctx, every) != nil {
			return
		}
	}
}

// sweep remembers how far the looks for lost workflows have come.
type sweep struct {
	*Service
	listed  time.Time
	audited int64
	// told is what each project's broker is known to have heard.
	told map[string]versions
}

func (s *sweep) once(ctx context.Context) error {
	return errors.Join(s.reapAborted(ctx), s.auditRuns(ctx), s.eachProject(ctx, s.auditProject), s.eachProject(ctx, s.retell))
}

// reapAborted finds the runs whose workflows were terminated or failed. Instances and brokers are auditProject's.
func (s *sweep) reapAborted(ctx context.Context) error {
	began := time.Now()
	since := time.Unix(0, 0)
	if !s.listed.IsZero() {
		since = s.listed.Add(-listLag)
	}
	ids, err := s.Courier.Aborted(ctx, since)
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
			_, failed := s.repairRun(ctx, run.ID)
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
		_, failed := s.repairRun(ctx, run.ID)
		err = errors.Join(err, failed)
	}
	return err
}

// auditProject restarts a missing broker and missing instance workflows.
func (s *sweep) auditProject(ctx context.Context, project string) error {
	running, err := s.Courier.Running(ctx, wire.BrokerID(project))
	if err == nil && !running {
		err = courier.ToBroker(ctx, s.Courier, project, wire.Capacity, wire.Holdings{})
	}
	if err != nil {
		return err
	}
	instances, err := s.Store.Instances(ctx, project)
	for _, instance := range instances {
		running, failed := s.Courier.Running(ctx, instance.WorkflowID)
		if failed == nil && !running {
			failed = s.Courier.ToInstance(ctx, instance, wire.Refresh)
		}
		err = errors.Join(err, failed)
	}
	return err
}

// sweepMachines deletes the recorded machines that should be gone, and reports those that Berth never recorded.
func (s *Service) sweepMachines(ctx context.Context) error {
	found, err := s.Market.Sweep(ctx, s.Store.Identity().ID, s.Store.Journal)
	var unrecorded []store.Stray
	for _, stray := range found {
		machine := stray.Machine
		if stray.Recorded && stray.Err == nil {
			slog.Info("deleted a stray machine", "backend", stray.Backend, "machine", machine.ID)
			continue
		}
		slog.Warn("a stray machine is being billed", "backend", stray.Backend, "machine", machine.ID, "error", stray.Err)
		unrecorded = append(unrecorded, store.Stray{
			Project: stray.Project, Backend: stray.Backend, MachineID: machine.ID, MachineName: machine.Name, Price: machine.Price,
		})
	}
	return errors.Join(err, s.Store.RecordStrays(ctx, unrecorded, err == nil))
}

func (s *Service) expire(ctx context.Context) error {
	if s.Retention > 0 {
		before := store.At(time.Now().Add(-s.Retention))
		for {
			expired, err := s.Store.ExpireRuns(ctx, before, 500)
			if err != nil {
				return err
			}
			if expired == 0 {
				break
			}
		}
		if err := s.Store.ExpireHistory(ctx, before); err != nil {
			return err
		}
	}
	inUse, err := s.Store.UploadsInUse(ctx)
	if err != nil {
		return err
	}
	return s.Store.PruneUploads(ctx, store.At(time.Now().Add(-uploadGrace)), inUse)
}
