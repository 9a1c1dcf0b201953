package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) deleteCommand() *cobra.Command {
	var file string
	var yes bool
	cmd := a.remote("delete [RUN...]", "Delete runs, or what a file describes", func(ctx context.Context, c *client.Client, names []string) error {
		switch {
		case file != "" && len(names) > 0:
			return usagef("give either names or -f, and not both")
		case len(names) > 0:
			return a.deleteRuns(ctx, c, names, yes)
		}
		return a.deleteByFile(ctx, c, file, yes)
	})
	cmd.Long = "Delete runs, or what a file describes. An active run is stopped first, but selectors match only runs that have ended.\n" +
		"A deleted run leaves every list, but stays in `berth cost`."
	cmd.Aliases = []string{"destroy"}
	cmd.ValidArgsFunction = a.completeRuns("")
	fileFlag(cmd, &file)
	yesFlag(cmd, &yes)
	a.selectable(cmd, func(ctx context.Context, c *client.Client, s api.Selector, _ []string) error {
		if file != "" {
			return usagef("give either selectors or -f, and not both")
		}
		_, err := a.changeAll(ctx, c, bulk{BulkRequest: api.BulkRequest{Action: api.BulkDelete, Select: s}, verb: onlyIf(!yes, "Delete"), done: "Deleted %s."})
		return err
	})
	return cmd
}

func (a *app) deleteByFile(ctx context.Context, c *client.Client, file string, yes bool) error {
	src, err := a.readSource(ctx, file)
	if err != nil {
		return err
	}
	configs, err := a.configure(src, &overrides{})
	if err != nil {
		return err
	}
	var names []string
	for _, config := range slices.Backward(configs) { // so that no run of a pipeline starts because an earlier one was stopped
		names = append(names, config.Name())
	}
	switch {
	case configs[0].Policy != nil:
		return a.deletePolicy(ctx, c, yes)
	case configs[0].Pool != nil:
		return a.deletePool(ctx, c, names[0], yes)
	case slices.Contains(names, ""):
		return fmt.Errorf("%s has no name in it; find the name with `berth ps -a` or `berth fleet`, and delete that", src.name)
	case configs[0].Fleet != nil:
		return a.deleteFleet(ctx, c, names[0], nil, yes)
	case configs[0].Volume != nil:
		return a.deleteVolume(ctx, c, names[0], yes, false)
	}
	// Some runs of a pipeline may have been deleted, or have expired, before the others.
	remaining := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, err := c.Run(ctx, name)
		return client.Status(err) == http.StatusNotFound
	})
	if len(remaining) > 0 {
		names = remaining
	}
	return a.deleteRuns(ctx, c, names, yes)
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
