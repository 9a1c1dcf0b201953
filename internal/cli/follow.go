package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

// anyReplica follows whichever replica is the newest.
const anyReplica = -1

// follower streams one rank's log through a run's attempts, and notes each change of the run on stderr.
// All of its fields but midLine belong to the goroutine that calls follow.
type follower struct {
	*app
	client *client.Client
	run    api.Run
	// rank and replica say whose log it is, and start where it begins. An Attempt of 0 there is the current one.
	rank, replica int
	start         client.LogCursor
	// later are the runs of its pipeline that have yet to be followed.
	later []api.Run
	// withoutLog leaves only those notes.
	withoutLog bool
	// onInterrupt, if set, decides what Ctrl-C means; an error ends follow.
	onInterrupt func(context.Context) error
	// whileRunning, if set, is called in a goroutine for each attempt that runs. Its context ends with the job.
	whileRunning func(context.Context, api.Run, api.Job)

	cursors    map[int]client.LogCursor // by replica
	stream     *logStream
	noted      noted
	runningJob string
	endRunning context.CancelFunc
	midLine    atomic.Bool
}

// logStream is the copying of one job's log.
type logStream struct {
	replica, attempt int
	cancel           context.CancelFunc
	done             chan streamEnd
}

type streamEnd struct {
	at  client.LogCursor
	err error
}

type runUpdate struct {
	run api.Run
	err error
}

// follow returns once the run is final and all of its log is written.
func (f *follower) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var interrupts <-chan struct{}
	if f.onInterrupt != nil {
		var release func()
		interrupts, release = f.catchInterrupts()
		defer release()
	}
	f.cursors, f.noted.whyDue = map[int]client.LogCursor{}, time.NewTimer(whyEvery)
	updates := f.watchRun(ctx)
	for f.advance(ctx) {
		var streamed <-chan streamEnd
		if f.stream != nil {
			streamed = f.stream.done
		}
		var err error
		select {
		case update := <-updates:
			if err = update.err; err == nil {
				f.run = update.run
			}
		case end := <-streamed:
			err = f.endStream(end)
		case <-f.noted.whyDue.C:
			f.noteWhy(ctx)
		case <-interrupts:
			f.pauseStream() // so that the question stays on the screen
			err = f.onInterrupt(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) watchRun(ctx context.Context) <-chan runUpdate {
	updates := make(chan runUpdate)
	watcher := f.client.WatchRun(f.run.ID)
	watcher.OnOutage = f.noteOutage
	go func() {
		for {
			run, err := watcher.Next(ctx)
			select {
			case updates <- runUpdate{run, err}:
			case <-ctx.Done():
				return
			}
			if err != nil || run.Status.Final() {
				return
			}
			if run.Sweep != nil && run.Status == api.RunRunning {
				time.Sleep(countsEvery)
			}
		}
	}()
	return updates
}

// advance starts whatever the run's state now calls for, and reports whether there is more to wait for.
func (f *follower) advance(ctx context.Context) bool {
	job, found := f.target()
	f.superviseRunning(ctx, job)
	if s := f.stream; s != nil {
		if !f.isActive(s.replica, s.attempt) {
			return true // its last lines come before any news of what followed
		}
		if job.Replica != s.replica {
			f.pauseStream()
		}
	}
	at, behind := f.cursor(job, found)
	if f.stream == nil && behind && !f.withoutLog {
		f.noteAttempt(job, at)
		f.startStream(ctx, at)
		return true
	}
	f.noteStatus(job)
	return f.stream != nil || !f.run.Status.Final()
}

// target is the job to follow: in a service, the first replica of the newest revision.
func (f *follower) target() (api.Job, bool) {
	jobs := slices.DeleteFunc(slices.Clone(f.run.Jobs), func(job api.Job) bool {
		return job.Rank != f.rank || f.replica != anyReplica && job.Replica != f.replica
	})
	if len(jobs) == 0 {
		return api.Job{}, false
	}
	return slices.MinFunc(jobs, func(a, b api.Job) int {
		return cmp.Or(cmp.Compare(b.Revision, a.Revision), cmp.Compare(a.Replica, b.Replica))
	}), true
}

func (f *follower) isActive(replica, attempt int) bool {
	return slices.ContainsFunc(f.run.Jobs, func(job api.Job) bool {
		return job.Replica == replica && job.Attempt == attempt && job.Rank == f.rank && !jobEnded(job)
	})
}

func jobEnded(job api.Job) bool {
	return job.Status == api.JobDone || job.Status == api.JobFailed || job.Status == api.JobTerminated
}

// cursor returns where the job's replica has been read to, and whether there is an attempt left to read.
func (f *follower) cursor(job api.Job, found bool) (client.LogCursor, bool) {
	if !found {
		return client.LogCursor{}, false
	}
	at, known := f.cursors[job.Replica]
	if !known {
		if at.Attempt = 1; len(f.cursors) == 0 {
			at = f.start
		}
		at.Replica, at.Rank, at.Attempt = job.Replica, f.rank, cmp.Or(at.Attempt, job.Attempt)
		f.cursors[job.Replica] = at
	}
	return at, at.Attempt <= job.Attempt
}

func (f *follower) startStream(ctx context.Context, at client.LogCursor) {
	ctx, cancel := context.WithCancel(ctx)
	stream := &logStream{replica: at.Replica, attempt: at.Attempt, cancel: cancel, done: make(chan streamEnd, 1)}
	f.stream = stream
	id := f.run.ID
	go func() {
		defer cancel()
		err := f.client.CopyLog(ctx, lineTracker{f.Stdout, &f.midLine}, id, &at, true)
		stream.done <- streamEnd{at, err}
	}()
}

// pauseStream ends the stream early. It is resumed from its cursor.
func (f *follower) pauseStream() {
	if f.stream != nil {
		f.stream.cancel()
	}
}

func (f *follower) endStream(end streamEnd) error {
	f.stream = nil
	switch {
	case errors.Is(end.err, context.Canceled):
	case end.err == nil || client.Status(end.err) == http.StatusNotFound: // this rank had no job in that attempt
		end.at = client.LogCursor{Replica: end.at.Replica, Rank: end.at.Rank, Attempt: end.at.Attempt + 1}
	default:
		return end.err
	}
	f.cursors[end.at.Replica] = end.at
	return nil
}

func (f *follower) superviseRunning(ctx context.Context, job api.Job) {
	running := onlyIf(job.Status == api.JobRunning, job.ID)
	if f.whileRunning == nil || running == f.runningJob {
		return
	}
	if f.runningJob != "" {
		f.endRunning()
	}
	if f.runningJob = running; running != "" {
		ctx, f.endRunning = context.WithCancel(ctx)
		go f.whileRunning(ctx, f.run, job)
	}
}

// lineTracker notes whether what was written ends in the middle of a line.
type lineTracker struct {
	w       io.Writer
	midLine *atomic.Bool
}

func (t lineTracker) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	t.midLine.Store(data[len(data)-1] != '\n')
	return t.w.Write(data)
}
