package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) budgetCommand() *cobra.Command {
	cmd := liveView(a, "budget", "Show what each budget has used, and its forecast",
		func(ctx context.Context, c *client.Client, _ []string) (api.List[api.Budget], error) {
			return c.Budgets(ctx)
		}, drawBudgets)
	cmd.Aliases = []string{"budgets"}
	return cmd
}

func drawBudgets(p *page, budgets api.List[api.Budget]) {
	t := newTable("BUDGET", "USER", "USED", "FORECAST", "RESETS", "NOTE")
	for _, b := range budgets.Items {
		amount := hours
		if b.Unit == api.UnitDollars {
			amount = dollars
		}
		t.add(b.Name, b.User, fmt.Sprintf("%s (%d%%)", amount(b.Used), int(100*b.Used/b.Limit)), amount(max(b.Forecast, b.Used)), clock(b.Resets),
			joinNonEmpty(", ", onlyIf(b.Spent, "spent"), onlyIf(!b.RunsOut.IsZero(), "runs out at "+clock(b.RunsOut)), onlyIf(b.Stop, "stops jobs")))
	}
	p.tableOr(t, "No budgets. An admin adds them to the project's policy.")
}
