package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

// recentLog is how many bytes of its log are shown on attaching to a run that was already going.
const recentLog = 16 << 10

// stayAttached follows a run to its end, and fails with its job's exit code.
func (a *app) stayAttached(ctx context.Context, c *client.Client, run api.Run, fromStart bool) error {
	f := &follower{app: a, client: c, run: run, replica: anyReplica, start: client.LogCursor{Tail: recentLog}}
	if fromStart {
		f.start = client.LogCursor{Attempt: 1}
	}
	if err := f.followAttached(ctx); err != nil {
		return err
	}
	return exitWith(runExitCode(f.run))
}

// followAttached is follow with apply's ports, its Ctrl-C and its report of a failure.
func (f *follower) followAttached(ctx context.Context) error {
	f.onInterrupt = f.offerToStop
	defer f.connectWhileFollowing()()
	if err := f.follow(ctx); err != nil {
		return err
	}
	f.showFailure(ctx, f.client, f.run, f.rank)
	if sweep := f.run.Sweep; sweep != nil && (sweep.Failed > 0 || f.run.Reason == api.ReasonPointsFailed) {
		f.notef("List the points that are not done with `berth ps --sweep %[1]s --status failed,terminated`, and try them again with `berth rerun %[1]s --failed`.", f.run.Name)
	}
	return nil
}

// failureTail is how many bytes are shown of a failed job's log that was not the one followed.
const failureTail = 4 << 10

// showFailure prints the last output of the job of a gang that failed first, unless that rank was shown.
func (a *app) showFailure(ctx context.Context, c *client.Client, run api.Run, shown int) {
	job, failed := api.FirstFailure(run.Jobs)
	if !failed || job.Rank == shown {
		return
	}
	var tail strings.Builder
	at := client.LogCursor{Replica: job.Replica, Attempt: job.Attempt, Rank: job.Rank, Tail: failureTail}
	if err := c.CopyLog(ctx, &tail, run.ID, &at, false); err != nil {
		a.notef("The log of the job that failed could not be read: %v", err)
	} else if tail.Len() > 0 {
		a.notef("Job %d failed first. Its log, which `berth logs %s` prints whole, ends with:", job.Rank, run.Name)
		_, _ = fmt.Fprintln(a.Stderr, strings.TrimSuffix(tail.String(), "\n"))
	}
}

// failedJob returns the job that failed by itself, and not one that was stopped because of it, or else the first.
func failedJob(run api.Run) api.Job {
	job, failed := api.FirstFailure(run.Jobs)
	if !failed && len(run.Jobs) > 0 {
		return run.Jobs[0]
	}
	return job
}

// runExitCode is 0 only for a run that is done, whatever a stopped job returned.
func runExitCode(run api.Run) int {
	if run.Status == api.RunDone {
		return 0
	}
	if code := failedJob(run).ExitCode; code != nil && *code > 0 && *code < 256 {
		return *code
	}
	return exitFailure
}

// offerToStop is what Ctrl-C does while attached. A second Ctrl-C detaches, and so does having nobody to ask.
func (f *follower) offerToStop(ctx context.Context) error {
	stopping := f.run.Status == api.RunTerminating
	runs := append([]api.Run{f.run}, f.later...)
	question := "\n[s]top " + brief(namesOf(runs), 4) + ", [d]etach and leave it running, or [c]ontinue?"
	if stopping {
		question = "\n" + f.run.Name + " is stopping. [a]bort it now, [d]etach, or [c]ontinue?"
	}
	ctx, cancel := f.untilInterrupt(ctx)
	defer cancel()
	for _, attended := terminal(f.Stdin); attended; {
		switch answer, err := f.ask(ctx, question); {
		case err != nil || answer == "d" || answer == "detach":
			attended = false
		case answer == "s" || answer == "stop":
			return stopLastFirst(ctx, f.client, runs, false)
		case answer == "a" || answer == "abort":
			return stopLastFirst(ctx, f.client, runs, true)
		case answer == "c" || answer == "continue":
			return nil
		}
	}
	f.notef("Detached; %s carries on. End it with `berth stop %s`.\n%s", f.run.Name, strings.Join(namesOf(runs), " "), howToFollow(f.run))
	return exitCode(exitInterrupted)
}
