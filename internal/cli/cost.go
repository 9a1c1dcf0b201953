package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) costCommand() *cobra.Command {
	var filter client.CostFilter
	var asJSON, asCSV bool
	cmd := a.remote("cost", "Show dollars and GPU-hours by run, user or fleet", func(ctx context.Context, c *client.Client, _ []string) error {
		if asCSV && asJSON {
			return usagef("give only one of --csv and --json")
		}
		if asCSV {
			return c.CopyCostCSV(ctx, a.Stdout, filter)
		}
		cost, err := c.Cost(ctx, filter)
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(a, cost)
		}
		p := a.newPage()
		drawCost(p, cost)
		return a.show(p)
	})
	cmd.Aliases = []string{"costs"}
	cmd.Flags().StringVar((*string)(&filter.By), "by", string(api.CostByRun), "a line for each `KIND`: run, user or fleet")
	_ = cmd.RegisterFlagCompletionFunc("by", choices(string(api.CostByRun), string(api.CostByUser), string(api.CostByFleet)))
	timeFlag(cmd, &filter.From, "since", "from this time (default 30d)")
	timeFlag(cmd, &filter.To, "until", "up to this time (default now)")
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	return cmd
}

func drawCost(p *page, cost api.Cost) {
	hours := func(s api.Spend) string { return fmt.Sprintf("%.2f", s.GPUHours) }
	dollars := func(s api.Spend) string { return fmt.Sprintf("$%.2f", s.Dollars) }
	byFleet := cost.By == api.CostByFleet
	t := newTable(strings.ToUpper(string(cost.By)), "USER", "GPU-HOURS", "COST", "IDLE GPU-HOURS", "IDLE COST")
	for _, line := range cost.Items {
		t.add(line.Name, onlyIf(cost.By == api.CostByRun, line.User), hours(line.Used), dollars(line.Used),
			onlyIf(byFleet, hours(line.Idle)), onlyIf(byFleet, dollars(line.Idle)))
	}
	if p.table(t); len(t.rows) > 0 {
		p.linef("")
	}
	p.linef("From %s to %s:", clock(cost.From), clock(cost.To))
	totals := newTable()
	totals.add("Used", hours(cost.Used)+" GPU-hours", dollars(cost.Used))
	totals.add("Idle", hours(cost.Idle)+" GPU-hours", dollars(cost.Idle))
	totals.add("Total", hours(cost.Total)+" GPU-hours", dollars(cost.Total))
	p.table(totals)
}
