package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) stopCommand() *cobra.Command {
	var yes, abort, wait bool
	cmd := a.remote("stop RUN...", "Stop runs, leaving their jobs time to checkpoint", func(ctx context.Context, c *client.Client, names []string) error {
		runs, err := findRuns(ctx, c, names)
		if err != nil {
			return err
		}
		active := a.keepActive(runs)
		if len(active) == 0 {
			return nil
		}
		if err := a.confirm(ctx, yes, stopVerb(abort)+" "+describeRuns(active)+"?"); err != nil {
			return err
		}
		return a.stopRuns(ctx, c, active, abort, wait)
	})
	cmd.ValidArgsFunction = a.completeRuns("active")
	yesFlag(cmd, &yes)
	cmd.Flags().BoolVarP(&abort, "abort", "x", false, "kill the jobs at once, without their stop_duration")
	cmd.Flags().BoolVar(&wait, "wait", false, "return only once the runs have ended")
	cmd.Example = "  berth stop train\n  berth stop --name 'try-*' --status pending"
	a.selectable(cmd, func(ctx context.Context, c *client.Client, s api.Selector, _ []string) error {
		request := api.BulkRequest{Action: api.BulkStop, Select: s}
		if abort {
			request.Action = api.BulkAbort
		}
		stopping, err := a.changeAll(ctx, c, bulk{BulkRequest: request, verb: onlyIf(!yes, stopVerb(abort)), done: "Stopping %s."})
		for _, run := range stopping {
			if wait {
				_, failure := a.awaitEnd(ctx, c, api.Run{ID: run.RunID})
				err = errors.Join(err, failure)
			}
		}
		return err
	})
	return cmd
}

func stopVerb(abort bool) string {
	if abort {
		return "Abort"
	}
	return "Stop"
}

// findRuns looks up every name before anything is done, so that a typo changes nothing and the runs that
// were confirmed are the ones that are acted on.
func findRuns(ctx context.Context, c *client.Client, names []string) ([]api.Run, error) {
	var runs []api.Run
	seen := map[string]bool{}
	for _, name := range names {
		run, err := c.Run(ctx, name)
		if err != nil {
			return nil, err
		}
		if !seen[run.ID] {
			runs, seen[run.ID] = append(runs, run), true
		}
	}
	return runs, nil
}

func (a *app) keepActive(runs []api.Run) []api.Run {
	var active []api.Run
	for _, run := range runs {
		if run.Status.Final() {
			a.notef("%s has already ended: %s.", run.Name, runStatus(run))
		} else {
			active = append(active, run)
		}
	}
	return active
}

func describeRuns(runs []api.Run) string {
	described := make([]string, len(runs))
	for i, run := range runs {
		described[i] = fmt.Sprintf("%s (%s's, %s)", run.Name, run.User, run.Status)
	}
	return brief(described, 10)
}

// stopRuns carries on past a run that it may not stop.
func (a *app) stopRuns(ctx context.Context, c *client.Client, runs []api.Run, abort, wait bool) error {
	var failures []error
	var stopping []api.Run
	for _, run := range inStoppingOrder(runs) {
		if err := c.Stop(ctx, run.ID, abort); err != nil {
			failures = append(failures, fmt.Errorf("%s was not stopped: %w", run.Name, err))
			continue
		}
		a.printf("Stopping %s.", run.Name)
		stopping = append(stopping, run)
	}
	for _, run := range stopping {
		if wait {
			_, err := a.awaitEnd(ctx, c, run)
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// inStoppingOrder lets none of some runs start because another of them has ended. Those that wait come first, the newest before
// what it may depend on. Sweeps that run follow, since they both wait and have blocks.
func inStoppingOrder(runs []api.Run) []api.Run {
	var waiting, sweeps, others []api.Run
	for _, run := range runs {
		switch {
		case run.Status == api.RunSubmitted || run.Status == api.RunPending:
			waiting = append(waiting, run)
		case run.Sweep != nil:
			sweeps = append(sweeps, run)
		default:
			others = append(others, run)
		}
	}
	slices.SortStableFunc(waiting, func(a, b api.Run) int { return b.SubmittedAt.Compare(a.SubmittedAt) })
	return slices.Concat(waiting, sweeps, others)
}

// stopLastFirst stops a pipeline's runs so that none starts because the one before it has ended.
func stopLastFirst(ctx context.Context, c *client.Client, runs []api.Run, abort bool) error {
	for _, run := range slices.Backward(runs) {
		if err := c.Stop(ctx, run.ID, abort); err != nil {
			return err
		}
	}
	return nil
}
