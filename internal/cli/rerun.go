package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) rerunCommand() *cobra.Command {
	var request api.RerunRequest
	cmd := view(a, "rerun RUN", "Submit a run of yours again, with the same files and variables",
		func(ctx context.Context, c *client.Client, args []string) (api.Run, error) {
			run, err := c.Run(ctx, args[0]) // a repeat of the request must not take the name for the new run's
			if err != nil {
				return run, err
			}
			return c.Rerun(ctx, run.ID, request)
		},
		func(p *page, run api.Run) { p.linef("Submitted %s.\n%s", run.Name, howToFollow(run)) })
	cmd.ValidArgsFunction = a.completeRuns("finished")
	cmd.Flags().BoolVar(&request.Failed, "failed", false, "of a sweep, only the points that did not end done; they keep their indices")
	return cmd
}
