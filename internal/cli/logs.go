package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

// anyRank leaves the choice of a job to chooseRank.
const anyRank = -1

type logsOptions struct {
	at               client.LogCursor
	follow, diagnose bool
}

func (a *app) logsCommand() *cobra.Command {
	o := logsOptions{at: client.LogCursor{Replica: anyReplica, Rank: anyRank}}
	cmd := a.remote("logs RUN", "Print a job's output, byte for byte", func(ctx context.Context, c *client.Client, args []string) error {
		run, err := c.Run(ctx, args[0])
		switch {
		case err != nil:
			return err
		case o.diagnose:
			return a.printEvents(ctx, c, client.EventFilter{Run: run.ID, Since: o.at.Since}, o.follow, false)
		}
		if err := needPoint(run, "logs"); err != nil {
			return err
		}
		if o.at.Rank != anyRank {
			return a.printLog(ctx, c, run, o)
		}
		if o.at.Rank, err = a.chooseRank(ctx, c, run, o); err != nil {
			return err
		}
		if err := a.printLog(ctx, c, run, o); err != nil || !o.follow || o.at.Attempt > 0 {
			return err
		}
		if run, err = c.Run(ctx, run.ID); err != nil {
			return err
		}
		a.showFailure(ctx, c, run, o.at.Rank)
		return nil
	})
	cmd.ValidArgsFunction = a.completeRuns("")
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "keep printing, through later attempts too, until the run ends")
	cmd.Flags().BoolVarP(&o.diagnose, "diagnose", "d", false, "print what Berth did with the run, and not the job's output")
	countFlag(cmd, &o.at.Rank, 0, "job", "", "the node's rank (default the one that failed first, or else 0)")
	countFlag(cmd, &o.at.Replica, 0, "replica", "", "a service's replica (default the first of the newest revision)")
	countFlag(cmd, &o.at.Attempt, 1, "attempt", "", "only this attempt, from 1 (default the last)")
	timeFlag(cmd, &o.at.Since, "since", "only what was written from this time on")
	return cmd
}

// chooseRank picks the job that failed first in the attempt, since the others show only that they were stopped.
func (a *app) chooseRank(ctx context.Context, c *client.Client, run api.Run, o logsOptions) (int, error) {
	jobs := run.Jobs
	if o.at.Attempt > 0 {
		earlier, err := c.JobsUpTo(ctx, run.ID, o.at.Attempt)
		if err != nil {
			return 0, err
		}
		jobs = slices.DeleteFunc(earlier.Items, func(job api.Job) bool { return job.Attempt != o.at.Attempt })
	}
	failed, _ := api.FirstFailure(jobs)
	if failed.Rank > 0 {
		a.notef("This is the log of job %d, which failed first. Choose another with --job.", failed.Rank)
	}
	return failed.Rank, nil
}

func (a *app) printLog(ctx context.Context, c *client.Client, run api.Run, o logsOptions) error {
	f := &follower{app: a, client: c, run: run, rank: o.at.Rank, replica: o.at.Replica, start: o.at}
	job, found := f.target()
	switch {
	case o.follow && o.at.Attempt == 0 && len(run.Jobs) == 0:
		f.start.Attempt = 1
		return f.follow(ctx)
	case o.follow && o.at.Attempt == 0 && found:
		return f.follow(ctx)
	case len(run.Jobs) == 0:
		a.notef("%s has no log, because no job has started. It is %s", run.Name, describeState(run, job))
		return nil
	case !slices.ContainsFunc(run.Jobs, func(job api.Job) bool { return job.Rank == o.at.Rank }):
		return fmt.Errorf("%s has no job %d; `berth run get %[1]s` lists its jobs", run.Name, o.at.Rank)
	case found && o.at.Attempt > job.Attempt:
		return fmt.Errorf("%s has had %s, so there is no attempt %d", run.Name, plural(job.Attempt, "attempt"), o.at.Attempt)
	case found:
		o.at.Replica, o.at.Attempt = job.Replica, cmp.Or(o.at.Attempt, job.Attempt)
	}
	return c.CopyLog(ctx, a.Stdout, run.ID, &o.at, o.follow)
}
