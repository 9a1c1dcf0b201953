package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) priorityCommand() *cobra.Command {
	cmd := view(a, "priority RUN N", "Change an active run's priority, from 0 to 100",
		func(ctx context.Context, c *client.Client, args []string) (api.Run, error) {
			priority, err := parsePriority(args[1])
			if err != nil {
				return api.Run{}, err
			}
			return c.SetPriority(ctx, args[0], priority)
		},
		func(p *page, run api.Run) { p.linef("%s has priority %d.", run.Name, run.Priority) })
	cmd.ValidArgsFunction = a.completeRuns("active")
	cmd.Example = "  berth priority train 80\n  berth priority --tag paper=icml 80"
	a.selectable(cmd, func(ctx context.Context, c *client.Client, s api.Selector, args []string) error {
		priority, err := parsePriority(args[0])
		if err != nil {
			return err
		}
		asJSON, _ := cmd.Flags().GetBool("json")
		_, err = a.changeAll(ctx, c, bulk{
			BulkRequest: api.BulkRequest{Action: api.BulkPriority, Select: s, Priority: &priority},
			done:        "%s has priority " + strconv.Itoa(priority) + ".", asJSON: asJSON,
		})
		return err
	})
	return cmd
}

func parsePriority(text string) (int, error) {
	priority, err := strconv.Atoi(text)
	if err != nil {
		return 0, usagef("%q is not a priority; write a whole number from 0 to 100", text)
	}
	return priority, nil
}
