package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) holdCommand() *cobra.Command {
	return a.holding(api.BulkHold, "Keep waiting runs from starting, with their places in the queue kept", "Held %s.", (*client.Client).Hold)
}

func (a *app) releaseCommand() *cobra.Command {
	return a.holding(api.BulkRelease, "Let held runs start", "Released %s.", (*client.Client).Release)
}

// holding makes hold or release, which carry on past a run that they may not change.
func (a *app) holding(action api.BulkAction, short, done string, change func(*client.Client, context.Context, string) (api.Run, error)) *cobra.Command {
	cmd := a.remote(string(action)+" RUN...", short, func(ctx context.Context, c *client.Client, names []string) error {
		runs, err := findRuns(ctx, c, names)
		if err != nil {
			return err
		}
		var failures []error
		for _, run := range runs {
			if _, err := change(c, ctx, run.ID); err != nil {
				failures = append(failures, fmt.Errorf("%s was not changed: %w", run.Name, err))
			} else {
				a.printf(done, run.Name)
			}
		}
		return errors.Join(failures...)
	})
	cmd.ValidArgsFunction = a.completeRuns("active")
	a.selectable(cmd, func(ctx context.Context, c *client.Client, s api.Selector, _ []string) error {
		_, err := a.changeAll(ctx, c, bulk{BulkRequest: api.BulkRequest{Action: action, Select: s}, done: done})
		return err
	})
	return cmd
}
