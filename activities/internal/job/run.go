// Package job holds the activities that start, watch and stop jobs on their hosts, and collect their files.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/berth-run/berth/activities/internal/handoff"
	"github.com/berth-run/berth/internal/health"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

const (
	// linger is how long a retired replica stays up after it has left the proxy's rotation.
	linger = 3 * time.Second
	// hostDeadline bounds a call that a host should answer at once.
	hostDeadline = 15 * time.Second
)

// Activities serves the activities.
type Activities struct {
	*plant.Plant
	// sampling bounds what all jobs together spend on measuring their usage.
	sampling *rate.Limiter
	starts   starts
	handOffs handOffs
	watchers watchers
	saves    *semaphore.Weighted
	// patience is how long a save may go without progress.
	patience time.Duration
}

// NewActivities returns the activities of jobs.
func NewActivities(p *plant.Plant) *Activities {
	return &Activities{
		Plant: p, sampling: rate.NewLimiter(samplesPerSecond, samplesPerSecond), starts: newStarts(),
		saves: semaphore.NewWeighted(maxSaves), patience: collectPatience,
	}
}

// Run starts a job unless it has been started, and follows it to the order's milestone.
// Abandoning it leaves the job running.
func (a *Activities) Run(ctx context.Context, order wire.JobOrder) (wire.JobResult, error) {
	var row store.Job
	plan, err := a.planJob(ctx, order)
	if err == nil {
		row, err = a.Store.BeginJob(ctx, plan.run.Project, plan.row(), plan.masks)
	}
	if errors.Is(err, store.ErrNoLease) {
		return a.resultWithoutLease(ctx, order.ID())
	}
	if err != nil {
		return wire.JobResult{}, err
	}
	w := &watch{Activities: a, run: plan.run, job: row, instance: plan.instance(), plan: plan, until: order.Until}
	if row.Uncollected { // long before the broker can hear of the job's end
		if err := w.announceCollecting(ctx); err != nil {
			return wire.JobResult{}, err
		}
	}
	watching, leave := a.watchers.takeOver(ctx, order.ID())
	outcome, err := w.follow(watching)
	leave()
	if errors.Is(err, errMilestone) {
		return wire.JobResult{Reached: order.Until}, nil
	}
	if err != nil {
		return wire.JobResult{}, err
	}
	return w.end(ctx, outcome, order.ReleaseOnSuccess)
}

// resultWithoutLease gives the recorded end of a job, if it has one. A workflow task can release a lease and then be lost
// in a crash, after which the run asks about its jobs again, and must hear what it heard before.
func (a *Activities) resultWithoutLease(ctx context.Context, jobID string) (wire.JobResult, error) {
	row, err := a.Store.Job(ctx, jobID)
	switch {
	case err != nil && refusal.KindOf(err) != refusal.NotFound:
		return wire.JobResult{}, err
	case row.FinishedAt != 0:
		return wire.JobResult{Reached: wire.Ended, Outcome: row.Outcome.V, Lasted: lasted(row)}, nil
	}
	return wire.JobResult{Reached: wire.Ended, Outcome: wire.Outcome{Ending: wire.Stopped, Message: "Its lease had been given back"}}, nil
}

// lasted is how long a job's command ran.
func lasted(job store.Job) time.Duration {
	if job.StartedAt == 0 {
		return 0
	}
	return cmp.Or(job.FinishedAt, store.Now()).Time().Sub(job.StartedAt.Time())
}

// end records a job's outcome. A host that is at fault is taken out of service before the job's blocks can be released.
func (w *watch) end(ctx context.Context, outcome wire.Outcome, release bool) (_ wire.JobResult, err error) {
	answered := false
	outcome.Uncollected = w.job.Uncollected && outcome.Ran
	if !outcome.Succeeded() && w.plan != nil && w.job.FinishedAt == 0 {
		if outcome, answered, err = w.blame(ctx, outcome); err != nil {
			return wire.JobResult{}, err
		}
	}
	w.job.FinishedAt = cmp.Or(w.job.FinishedAt, w.endedAt)
	event := fmt.Sprintf("%s ended on %s. %s", w.title(), w.instance.Name, outcome.Message)
	outcome, err = w.Store.EndJob(ctx, w.run.Project, w.job, store.JobEnd{Outcome: outcome, Event: event, Release: release})
	if err != nil {
		return wire.JobResult{}, err
	}
	result := wire.JobResult{Reached: wire.Ended, Outcome: outcome, Released: release && outcome.AllowsRelease(), Lasted: lasted(w.job)}
	if w.job.Uncollected && !outcome.Uncollected {
		if err := w.announceCollecting(ctx); err != nil {
			return wire.JobResult{}, err
		}
	}
	if outcome.Ending == wire.Lost || outcome.Ending == wire.Reclaimed {
		_, err := health.Suspect(ctx, w.Plant, w.instance.ID, "a job was lost on it", answered)
		return result, err
	}
	if err := w.protectQueue(ctx, outcome); err != nil {
		return wire.JobResult{}, err
	}
	w.handOffs.ended(w.job)
	if result.Released {
		demand := wire.Demand{Key: placement.Key{Run: w.run.ID, Replica: w.job.Replica}, Seq: wire.LastSeq}
		if err := w.Workflows.SignalDemand(ctx, w.run.Project, demand); err != nil {
			return wire.JobResult{}, err
		}
		handoff.DelayResult(ctx)
	}
	if !outcome.Uncollected {
		go w.tidy(context.WithoutCancel(ctx))
	}
	return result, nil
}

// tidy frees a finished job's files. What it misses, the host prunes later.
func (w *watch) tidy(ctx context.Context) {
	time.Sleep(time.Second) // the next job is starting now, and goes first
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	machine, err := w.Host(w.instance)
	if err == nil {
		err = machine.Remove(ctx, w.job.ID)
	}
	if err != nil {
		slog.Debug("a finished job's files were not removed", "job", w.job.ID, "error", err)
	}
}

// Stop asks a job's supervisor to end it, or leaves a tombstone if it has not started.
func (a *Activities) Stop(ctx context.Context, order wire.StopOrder) (wire.None, error) {
	if err := a.Store.SetStopping(ctx, order.JobRef); err != nil {
		return wire.None{}, err
	}
	if order.Linger {
		if err := sleep.For(ctx, linger); err != nil {
			return wire.None{}, err
		}
	}
	grace := order.Grace.Std()
	if order.Grace.IsOff() {
		grace = -1
	}
	machine, err := a.HostByID(ctx, order.InstanceID)
	if err != nil {
		return wire.None{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, hostDeadline)
	defer cancel()
	return wire.None{}, machine.Stop(ctx, order.ID(), grace)
}
