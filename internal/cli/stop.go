package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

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
		verb := "Stop"
		if abort {
			verb = "Abort"
		}
		if err := a.confirm(ctx, yes, verb+" "+describeRuns(active)+"?"); err != nil {
			return err
		}
		return a.stopRuns(ctx, c, active, abort, wait)
	})
	cmd.ValidArgsFunction = a.completeRuns("active")
	yesFlag(cmd, &yes)
	cmd.Flags().BoolVarP(&abort, "abort", "x", false, "kill the jobs at once, without their stop_duration")
	cmd.Flags().BoolVar(&wait, "wait", false, "return only once the runs have ended")
	return cmd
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
	for _, run := range runs {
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

func (a *app) deleteCommand() *cobra.Command {
	var file string
	var yes bool
	cmd := a.remote("delete [RUN...]", "Delete runs, or the run or fleet that a file names", func(ctx context.Context, c *client.Client, names []string) error {
		switch {
		case file != "" && len(names) > 0:
			return usagef("give either names or -f, and not both")
		case len(names) > 0:
			return a.deleteRuns(ctx, c, names, yes)
		}
		return a.deleteByFile(ctx, c, file, yes)
	})
	cmd.Long = "Delete runs, or the run or fleet that a file names. An active run is stopped first.\n" +
		"A deleted run leaves every list, but stays in `berth cost`."
	cmd.Aliases = []string{"destroy"}
	cmd.ValidArgsFunction = a.completeRuns("")
	fileFlag(cmd, &file)
	yesFlag(cmd, &yes)
	return cmd
}

func (a *app) deleteByFile(ctx context.Context, c *client.Client, file string, yes bool) error {
	src, err := a.readSource(ctx, file)
	if err != nil {
		return err
	}
	config, err := a.configure(src, &overrides{})
	switch {
	case err != nil:
		return err
	case config.Name() == "":
		return fmt.Errorf("%s has no name in it; find the name with `berth ps -a` or `berth fleet`, and delete that", src.name)
	case config.Fleet != nil:
		return a.deleteFleet(ctx, c, config.Name(), nil, yes)
	}
	return a.deleteRuns(ctx, c, []string{config.Name()}, yes)
}

func (a *app) deleteRuns(ctx context.Context, c *client.Client, names []string, yes bool) error {
	runs, err := findRuns(ctx, c, names)
	if err != nil {
		return err
	}
	var active []api.Run
	for _, run := range runs {
		if !run.Status.Final() {
			active = append(active, run)
		}
	}
	question := "Delete " + describeRuns(runs) + "?" + onlyIf(len(active) > 0, " What is active is stopped first.")
	if err := a.confirm(ctx, yes, question); err != nil {
		return err
	}
	if err := a.stopRuns(ctx, c, active, false, true); err != nil {
		return err
	}
	var failures []error
	for _, run := range runs {
		if err := c.DeleteRun(ctx, run.ID); err != nil && client.Status(err) != http.StatusNotFound {
			failures = append(failures, fmt.Errorf("%s was not deleted: %w", run.Name, err))
			continue
		}
		a.printf("Deleted %s.", run.Name)
	}
	return errors.Join(failures...)
}
