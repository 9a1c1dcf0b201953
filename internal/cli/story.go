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
	// whyStarting is the planner's code for a run that has its blocks.
	whyStarting api.WhyCode = "starting"
)

// story is what has been said about a followed run, so that only news is said.
type story struct {
	state  string
	why    string
	whyDue *time.Timer
	// replica and attempt are those of the last log that was announced.
	replica, attempt int
	serving          bool
}

// say writes a line of the story, on a line of its own even if the log has not ended its last.
func (f *follower) say(format string, args ...any) {
	if _, ok := terminal(f.Stderr); ok && f.midLine.Swap(false) {
		f.writeStderr("\n")
	}
	f.notef("%s: %s", f.run.Name, fmt.Sprintf(format, args...))
}

// tellAttempt introduces a log, which may be of an attempt that is already over.
func (f *follower) tellAttempt(job api.Job, at client.LogCursor) {
	if f.story.replica == at.Replica && f.story.attempt == at.Attempt {
		return // it is only being resumed
	}
	f.story.replica, f.story.attempt = at.Replica, at.Attempt
	if at.Attempt == job.Attempt && !jobEnded(job) {
		f.tellStatus(job)
	} else if job.Attempt > 1 {
		f.say("log of attempt %d", at.Attempt)
	}
}

func (f *follower) tellStatus(job api.Job) {
	state := describeState(f.run, job)
	if state != f.story.state {
		f.story.state, f.story.why = state, ""
		if f.waiting() {
			f.story.whyDue.Reset(whyAfter)
		} else if f.run.Status.Final() || !jobEnded(job) {
			f.say("%s", state)
		}
	}
	serving := slices.ContainsFunc(f.run.Jobs, func(job api.Job) bool { return job.Ready })
	if serving && !f.story.serving && f.run.ServicePath != "" {
		f.say("serving at %s%s", f.client.URL(), f.run.ServicePath)
	}
	f.story.serving = serving
}

func (f *follower) waiting() bool {
	return f.run.Status == api.RunSubmitted || f.run.Status == api.RunPending
}

// tellWhy speaks again only when the reason or the place in the queue has changed.
func (f *follower) tellWhy(ctx context.Context) {
	if !f.waiting() {
		return
	}
	defer f.story.whyDue.Reset(whyEvery)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	why, err := f.client.Why(ctx, f.run.ID)
	gist := fmt.Sprint(why.Code, why.Position)
	if err != nil || why.Code == api.WhyNotWaiting || why.Code == whyStarting || gist == f.story.why {
		return // the watcher reports an outage
	}
	f.story.why = gist
	p := f.newPage()
	drawWhy(p, why, false)
	f.say("%s", joinNonEmpty("\n  ", append([]string{f.story.state}, strings.Split(p.text.String(), "\n")...)...))
}

// describeState sums up a run, and where its followed job is.
func describeState(run api.Run, job api.Job) string {
	state := string(run.Status)
	switch {
	case run.Status == api.RunDone:
		return state
	case run.Status.Final():
		state += onlyIf(run.Reason != "", " ("+string(run.Reason)+")")
	case run.Status == api.RunProvisioning || run.Status == api.RunRunning:
		state = joinNonEmpty(" ", state, onlyIf(!jobEnded(job) && job.ID != "", joinNonEmpty(", ",
			"on "+brief(instancesOf(run.Jobs), 4), onlyIf(job.Replica > 0, fmt.Sprint("replica ", job.Replica)),
			onlyIf(job.Attempt > 1, fmt.Sprint("attempt ", job.Attempt)))))
	}
	return joinNonEmpty(": ", state, cmp.Or(run.Message, onlyIf(run.Status.Final(), job.Message)))
}

func instancesOf(jobs []api.Job) []string {
	names := make([]string, len(jobs))
	for i, job := range jobs {
		names[i] = job.Instance
	}
	return names
}

// noteOutage is a Watcher's OnOutage.
func (a *app) noteOutage(err error) {
	if err == nil {
		a.notef("berthd answers again.")
		return
	}
	a.notef("Lost berthd, and will keep trying; jobs are not affected. (%s)", err)
}

// awaitEnd returns a run once it is final.
func (a *app) awaitEnd(ctx context.Context, c *client.Client, run api.Run) (api.Run, error) {
	watcher := c.WatchRun(run.ID)
	watcher.OnOutage = a.noteOutage
	var err error
	for err == nil && !run.Status.Final() {
		run, err = watcher.Next(ctx)
	}
	return run, err
}
