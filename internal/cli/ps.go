package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) psCommand() *cobra.Command {
	filter := client.RunFilter{Limit: 100}
	var all, verbose bool
	var cmd *cobra.Command
	cmd = liveView(a, "ps", "List active runs, or else the last that finished",
		func(ctx context.Context, c *client.Client, _ []string) (api.Page[api.Run], error) {
			if all || filter.Status != "" || filter.Sweep != "" || cmd.Flags().Changed("last") {
				return c.Runs(ctx, filter)
			}
			return currentRuns(ctx, c, filter)
		},
		func(p *page, runs api.Page[api.Run]) {
			none := "No runs. Submit one with `berth apply -f FILE`."
			if selects(filter.Selector) {
				none = "No run matches." + pointsHint(filter.Selector)
			}
			p.tableOr(runsTable(runs.Items, verbose, p.now), none)
			if runs.NextCursor != "" && !cmd.Flags().Changed("last") {
				p.notef("Shown %d, and there are more. Narrow them with --status running or --user, or see all with -n 0.", len(runs.Items))
			}
		})
	cmd.Flags().BoolVarP(&all, "all", "a", false, "include finished runs")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "add IDs, types, times to start and messages, and a line for each job")
	countFlag(cmd, &filter.Limit, 0, "last", "n", "show the newest N, finished ones included; 0 is all")
	a.selectorFlags(cmd, &filter.Selector)
	return cmd
}

// currentRuns lists the active runs, newest first. If they do not all fit, those that hold blocks come first, so that a flood of submissions cannot hide them.
func currentRuns(ctx context.Context, c *client.Client, filter client.RunFilter) (api.Page[api.Run], error) {
	filter.Status = "active"
	runs, err := c.Runs(ctx, filter)
	if err == nil && runs.NextCursor != "" {
		filter.Status = "provisioning,running,terminating"
		placed, err := c.Runs(ctx, filter)
		others := slices.DeleteFunc(runs.Items, func(run api.Run) bool {
			return slices.ContainsFunc(placed.Items, func(other api.Run) bool { return other.ID == run.ID })
		})
		all := slices.Concat(placed.Items, others)
		runs.Items = all[:min(len(all), filter.Limit)]
		return runs, err
	}
	if err != nil || len(runs.Items) > 0 {
		return runs, err
	}
	filter.Status, filter.Limit = "", 1
	runs, err = c.Runs(ctx, filter)
	return api.Page[api.Run]{Items: runs.Items}, err
}

func runsTable(runs []api.Run, verbose bool, now time.Time) *table {
	t := newTable("NAME", "ID", "TYPE", "USER", "STATUS", "READY", "ATTEMPT", "PRIORITY", "INSTANCE", "GPUS", "PRICE", "TIME", "SUBMITTED",
		"POINTS", "PARAMETERS", "RESULTS", "TIME TO START", "MESSAGE")
	for _, run := range runs {
		gpuCount, hourly := 0, 0.0
		for _, job := range run.Jobs {
			gpuCount, hourly = gpuCount+job.GPUs, hourly+job.Price
		}
		placed := run.Status != api.RunPending // between attempts, its last jobs hold nothing
		t.addVerbatim(run.Name, onlyIf(verbose, run.ID), onlyIf(verbose, run.Type), run.User, runStatus(run), readyOfWanted(run.Replicas),
			onlyIf(run.Attempt > 1, strconv.Itoa(run.Attempt)), strconv.Itoa(run.Priority), onlyIf(placed, brief(instancesOf(run.Jobs), 1)),
			onlyIf(placed, countIfAny(gpuCount)), onlyIf(placed, priceIfAny(hourly)),
			onlyIf(!run.StartedAt.IsZero(), span(run.Duration(now))), ago(run.SubmittedAt, now),
			sweepCounts(run.Sweep), describeParams(run.Point), onlyIf(verbose || run.Point != nil, describeResults(run.Results)),
			onlyIf(verbose && placed, describePhases(run.Jobs, now)), onlyIf(verbose, localTimes(run.Message, now)))
		if !verbose || len(run.Jobs) < 2 {
			continue
		}
		for _, job := range run.Jobs {
			t.add("  "+jobLabel(run, job), "", "", "", jobStatus(job), "", onlyIf(job.Attempt > 1, strconv.Itoa(job.Attempt)), "", job.Instance,
				countIfAny(job.GPUs), priceIfAny(job.Price), elapsed(job.StartedAt, job.FinishedAt, now), "", "", "", "",
				describePhases([]api.Job{job}, now), job.Message)
		}
	}
	return t
}

// describePhases says where the time until a job's start has gone. It is empty unless there is exactly one job.
func describePhases(jobs []api.Job, now time.Time) string {
	if len(jobs) != 1 {
		return ""
	}
	var parts []string
	for _, phase := range jobs[0].Phases {
		parts = append(parts, string(phase.Name)+" "+span(phase.Duration(now))+onlyIf(!phase.Since.IsZero(), " so far"))
	}
	return joinNonEmpty(", ", parts...)
}

// runStatus adds to a status what ended the run, or that it is held.
func runStatus(run api.Run) string {
	code := failedJob(run).ExitCode
	switch {
	case run.Held && !run.Status.Final():
		return string(run.Status) + " (held)"
	case !run.Status.Final() || run.Status == api.RunDone || run.Reason == "":
		return string(run.Status)
	case run.Reason == api.ReasonJobFailed && code != nil && *code > 0:
		return fmt.Sprintf("%s (exit %d)", run.Status, *code)
	}
	return fmt.Sprintf("%s (%s)", run.Status, run.Reason)
}

func jobStatus(job api.Job) string {
	if job.ExitCode != nil && *job.ExitCode > 0 {
		return fmt.Sprintf("%s (exit %d)", job.Status, *job.ExitCode)
	}
	return string(job.Status) + onlyIf(job.Ready, " (ready)")
}

// jobLabel names a job as the flags of `berth logs` do.
func jobLabel(run api.Run, job api.Job) string {
	if run.ServicePath != "" {
		return fmt.Sprint("replica=", job.Replica)
	}
	return fmt.Sprint("job=", job.Rank)
}

func elapsed(start, end, now time.Time) string {
	return onlyIf(!start.IsZero(), span(cmp.Or(end, now).Sub(start)))
}
