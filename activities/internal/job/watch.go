package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/prefetch"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

const (
	reconnectPause = time.Second
	// steadyWatch is how long a watch must last to show that its job can be followed, if no output does.
	steadyWatch = 5 * time.Second
)

// clockSlack is how far the times in two hosts' records may disagree. Within it, the order in which ends arrive is the better guide.
const clockSlack = time.Second

// errMilestone ends a watch that has seen what it was asked to wait for.
var errMilestone = errors.New("the job has reached its milestone")

// hostError is a failure to reach a job, as opposed to one of Berth's own parts.
type hostError struct{ error }

func (e hostError) Unwrap() error { return e.error }

// watch is one activity's attachment to a job.
type watch struct {
	*Activities
	run      store.Run
	job      store.Job
	instance store.Instance
	until    wire.Milestone
	// plan is nil for a job that is only to be killed.
	plan *plan
	// watched is how long the last attachment followed the job.
	watched time.Duration
	// endedAt is when the job was seen to end, which may be long before its row says so.
	endedAt store.Micros
}

// title names the job in its run's story.
func (w *watch) title() string {
	title := "Attempt " + strconv.Itoa(w.job.Attempt)
	if w.run.Type == spec.TypeService {
		title += " of replica " + strconv.Itoa(w.job.Replica)
	}
	if w.job.Rank > 0 || w.plan != nil && len(w.plan.order.Nodes) > 1 {
		title += ", rank " + strconv.Itoa(w.job.Rank) + ","
	}
	return title
}

// told is an error of the job's host as the run's project may read it.
func (w *watch) told(err error) error { return w.instance.ErrorFor(w.run.Project, err) }

// follow attaches again after each dropped connection, until the job ends, or for LostAfter its host has been out of
// reach or every attachment has failed. That time is kept here and nowhere durable, so berthd's own downtime does not count.
func (w *watch) follow(ctx context.Context) (wire.Outcome, error) {
	var failingSince time.Time
	for w.job.FinishedAt == 0 {
		machine, err := w.Host(w.instance)
		if err != nil {
			return wire.Outcome{}, err
		}
		copied := w.job.LogSize
		outcome, why := w.attach(ctx, machine)
		if !errors.As(why, &hostError{}) {
			return outcome, why
		}
		failedAt := time.Now()
		if outcome, over, err := w.awaitHost(ctx, failedAt, why); over || err != nil {
			return outcome, err
		}
		if w.job, err = w.Store.Job(ctx, w.job.ID); err != nil {
			return wire.Outcome{}, err
		}
		switch {
		case w.watched >= steadyWatch || w.job.LogSize > copied:
			failingSince = time.Time{}
		case failingSince.IsZero():
			failingSince = time.Now()
			slog.Warn("a job's host answers, but the job could not be followed", "job", w.job.ID, "instance", w.instance.Name, "error", why)
		case failedAt.Sub(failingSince) >= w.LostAfter:
			message := fmt.Sprintf("It could not be followed on %s for %s: %v", w.instance.Name, spec.Duration(w.LostAfter), w.told(why))
			return wire.Outcome{Ending: wire.Lost, Ran: w.job.StartedAt != 0, Message: message}, nil
		}
	}
	return w.job.Outcome.V, nil
}

// awaitHost returns when the host answers again, or with the outcome of a job that must be given up.
func (w *watch) awaitHost(ctx context.Context, since time.Time, why error) (outcome wire.Outcome, over bool, err error) {
	outcome = wire.Outcome{Ending: wire.Lost, Ran: w.job.StartedAt != 0}
	for why != nil {
		if err := sleep.For(ctx, reconnectPause); err != nil {
			return outcome, false, err
		}
		if w.instance, err = w.Store.Instance(ctx, w.instance.ID); err != nil {
			return outcome, false, err
		}
		switch {
		case w.instance.Rented() && w.instance.Rental.V.Reclaimed:
			outcome.Ending, outcome.Message = wire.Reclaimed, "The provider reclaimed "+w.instance.Name
			return outcome, true, nil
		case w.instance.Leaving():
			outcome.Message = w.instance.Name + " is gone: " + w.instance.SeenBy(w.run.Project).Message
			return outcome, true, nil
		}
		if why = health.Probe(ctx, w.Plant, w.instance); why != nil && ctx.Err() == nil && time.Since(since) >= w.LostAfter {
			outcome.Message = fmt.Sprintf("%s did not answer for %s: %v", w.instance.Name, spec.Duration(w.LostAfter), w.told(why))
			return outcome, true, nil
		}
	}
	return outcome, false, nil
}

// attach uses one connection to start the job if need be, and to follow it.
func (w *watch) attach(ctx context.Context, machine *host.Host) (wire.Outcome, error) {
	var unplannable error
	var err error
	w.watched = 0
	endTurn := func() {}
	switch {
	case w.plan == nil:
		err = machine.Stop(ctx, w.job.ID, 0)
	case w.job.Status != api.JobProvisioning:
	case w.plan.problem != nil: // an earlier try may have started it, so only the host can say that it never ran
		unplannable, err = w.plan.problem, machine.Stop(ctx, w.job.ID, 0)
	default:
		if err := w.enterPhases(ctx, nil); err != nil {
			return wire.Outcome{}, err
		}
		if err = w.stage(ctx, machine); err != nil {
			if errors.Is(err, host.ErrStartFailed) {
				unplannable = err
			}
			if unplannable != nil || errors.Is(err, host.ErrStopped) {
				err = machine.Stop(ctx, w.job.ID, -1) // if an earlier try has started it, it keeps its grace
			}
			break
		}
		if endTurn, err = w.starts.await(ctx); err != nil {
			return wire.Outcome{}, err
		}
		defer endTurn()
		err = machine.Start(ctx, w.plan.job)
	}
	switch {
	case errors.Is(err, host.ErrStartFailed):
		return startFailed(err.Error()), nil
	case errors.Is(err, host.ErrBlocksBusy): // the host would say the same for ever, so it must be cleared
		return wire.Outcome{Ending: wire.Lost, Message: "An earlier job was still on its blocks of " + w.instance.Name}, nil
	case errors.Is(err, host.ErrLeaseLost):
		return wire.Outcome{Ending: wire.Lost, Message: w.instance.Name + " no longer held its blocks"}, nil
	case err != nil && !errors.Is(err, host.ErrStopped):
		return wire.Outcome{}, fromHost(ctx, err)
	}
	began := time.Now()
	exit, err := w.observe(ctx, machine, endTurn)
	if err == nil {
		if w.endedAt = store.Now(); time.Since(exit.EndedAt) > clockSlack {
			w.endedAt = store.At(exit.EndedAt) // as when it ended while berthd was down
		}
	}
	w.watched = time.Since(began)
	switch {
	case errors.Is(err, host.ErrUnknownJob):
		return wire.Outcome{Ending: wire.Lost, Ran: w.job.StartedAt != 0, Message: w.instance.Name + " has no trace of it"}, nil
	case err != nil:
		return wire.Outcome{}, err
	case unplannable != nil && exit.NeverStarted:
		return startFailed(unplannable.Error()), nil
	}
	outcome := w.outcomeOf(exit)
	if w.job.Uncollected && outcome.Ran {
		revision, err := w.Store.Revision(ctx, w.run.ID, w.job.Revision)
		if err != nil {
			return wire.Outcome{}, err
		}
		outcome.HoldsBlocks = sharesFiles(revision.Config, exit.ContainerDir)
	}
	return outcome, w.keepResults(ctx, exit.Results)
}

// fromHost blames the host, unless the watch was ended from this side.
func fromHost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return hostError{err}
}

// observe copies the job's log, and looks after the job while it runs. The log is stored before it returns.
func (w *watch) observe(ctx context.Context, machine *host.Host, onStart func()) (host.Exit, error) {
	masks, err := w.Store.Masks(w.job)
	if err != nil {
		return host.Exit{}, err
	}
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	log := newLogWriter(w.job.LogSize, w.LogLimit, masks, func(chunk store.LogChunk) error {
		err := w.Store.AppendLog(ctx, w.job.ID, chunk, w.LogLimit)
		if err != nil {
			stop(err)
		}
		return err
	})
	var monitors sync.WaitGroup
	starting, begun := context.WithCancel(watching)
	defer begun()
	if w.plan != nil && w.plan.job.Container != nil && !w.plan.config.IgnoreDrain && w.job.StartedAt == 0 {
		instanceID, jobID := w.instance.ID, w.job.ID
		monitors.Go(func() {
			if err := w.stopIfDockerIsDown(starting, machine, instanceID, jobID); err != nil && starting.Err() == nil {
				stop(err)
			}
		})
	}
	exit, err := machine.Watch(watching, w.job.ID, w.job.LogSize, host.Observer{
		Output: func(_ int64, data []byte) error { return log.write(data) },
		Entered: func(phases []host.PhaseEntry) error {
			err := w.enterPhases(ctx, phases)
			if err != nil {
				stop(err)
			}
			return err
		},
		Cloned: func(commit string) error {
			if w.job.Rank > 0 || w.run.GitCommit == commit {
				return nil
			}
			err := w.Store.SetCommit(ctx, w.run, commit)
			if err != nil {
				stop(err)
			}
			return err
		},
		Started: func(at time.Time) error {
			begun()
			defer onStart()
			if err := w.started(ctx, at); err != nil {
				stop(err)
				return err
			}
			if w.plan != nil {
				w.startMonitors(watching, machine, &monitors, stop)
			}
			return nil
		},
	})
	if err != nil {
		err = fromHost(watching, err)
	}
	stop(nil)
	monitors.Wait()
	if failed := log.close(err == nil); failed != nil {
		return exit, failed
	}
	return exit, err
}

func (w *watch) started(ctx context.Context, at time.Time) error {
	if w.job.StartedAt == 0 {
		news, err := w.Store.StartJob(ctx, w.run.Project, w.job, store.At(at), w.title()+" started on "+w.instance.Name)
		if err != nil {
			return err
		}
		if news {
			w.handOffs.started(w.job, w.run.SubmittedAt.Time())
		}
		w.job.Status, w.job.StartedAt = api.JobRunning, store.At(at)
		if w.plan != nil && w.plan.image != 0 {
			if err := prefetch.Note(ctx, w.Plant, w.instance, w.plan.image, true); err != nil {
				return err
			}
		}
	}
	if w.until == wire.Started {
		return errMilestone
	}
	return nil
}
