package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

const (
	// whyAfter lets a run that is placed at once pass through the queue without comment.
	whyAfter = 700 * time.Millisecond
	whyEvery = 10 * time.Second
	// countsEvery is the least time between two lines about a sweep, whose counts may change many times a second.
	countsEvery = time.Second
	// whyStarting is the planner's code for a run that has its blocks.
	whyStarting api.WhyCode = "starting"
)

// noted is what has been printed about a followed run, so that nothing is printed twice.
type noted struct {
	state  string
	why    string
	whyDue *time.Timer
	// replica and attempt are those of the last log that was announced.
	replica, attempt int
	serving          bool
}

// noteRun writes a note about the run, on a line of its own even if the log has not ended its last.
func (f *follower) noteRun(format string, args ...any) {
	if _, ok := terminal(f.Stderr); ok && f.midLine.Swap(false) {
		f.writeStderr("\n")
	}
	f.notef("%s: %s", f.run.Name, fmt.Sprintf(format, args...))
}

// noteAttempt introduces a log, which may be of an attempt that is already over.
func (f *follower) noteAttempt(job api.Job, at client.LogCursor) {
	if f.noted.replica == at.Replica && f.noted.attempt == at.Attempt {
		return // it is only being resumed
	}
	f.noted.replica, f.noted.attempt = at.Replica, at.Attempt
	if at.Attempt == job.Attempt && !jobEnded(job) {
		f.noteStatus(job)
	} else if job.Attempt > 1 {
		f.noteRun("log of attempt %d", at.Attempt)
	}
}

func (f *follower) noteStatus(job api.Job) {
	state := describeState(f.run, job)
	if state != f.noted.state {
		f.noted.state, f.noted.why = state, ""
		if f.waiting() {
			f.noted.whyDue.Reset(whyAfter)
		} else if f.run.Status.Final() || !jobEnded(job) {
			f.noteRun("%s", state)
		}
	}
	serving := slices.ContainsFunc(f.run.Jobs, func(job api.Job) bool { return job.Ready })
	serving = serving || f.run.Replicas != nil && f.run.Replicas.Wanted == 0 && f.run.Replicas.Max > 0 // a request would wake it
	if serving && !f.noted.serving && f.run.ServicePath != "" {
		f.noteRun("serving at %s; in a browser, open %[1]s%s", f.client.URL()+f.run.ServicePath, api.OpenPath)
	}
	f.noted.serving = serving
}

func (f *follower) waiting() bool {
	return f.run.Status == api.RunSubmitted || f.run.Status == api.RunPending
}

// noteWhy prints again only when the reason or the place in the queue has changed.
func (f *follower) noteWhy(ctx context.Context) {
	if !f.waiting() {
		return
	}
	defer f.noted.whyDue.Reset(whyEvery)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	why, err := f.client.Why(ctx, f.run.ID)
	gist := fmt.Sprint(why.Code, why.Position)
	if err != nil || why.Code == api.WhyNotWaiting || why.Code == whyStarting || gist == f.noted.why {
		return // the watcher reports an outage
	}
	f.noted.why = gist
	p := f.newPage()
	drawWhy(p, why, false)
	f.noteRun("%s", joinNonEmpty("\n  ", append([]string{f.noted.state}, strings.Split(p.text.String(), "\n")...)...))
}

// describeState sums up a run, and where its followed job is.
func describeState(run api.Run, job api.Job) string {
	state := string(run.Status)
	switch {
	case run.Status == api.RunDone:
		return joinNonEmpty(": ", state, sweepCounts(run.Sweep))
	case run.Status.Final():
		state += onlyIf(run.Reason != "", " ("+string(run.Reason)+")")
	case run.Status == api.RunProvisioning || run.Status == api.RunRunning:
		state = joinNonEmpty(" ", state, onlyIf(!jobEnded(job) && job.ID != "", joinNonEmpty(", ",
			"on "+brief(instancesOf(run.Jobs), 4), onlyIf(job.Replica > 0, fmt.Sprint("replica ", job.Replica)),
			onlyIf(job.Attempt > 1, fmt.Sprint("attempt ", job.Attempt)))))
	}
	return joinNonEmpty(": ", state, joinNonEmpty("; ", sweepCounts(run.Sweep), cmp.Or(run.Message, onlyIf(run.Status.Final(), job.Message))))
}

func instancesOf(jobs []api.Job) []string {
	names := make([]string, len(jobs))
	for i, job := range jobs {
		names[i] = job.Instance
	}
	return names
}
