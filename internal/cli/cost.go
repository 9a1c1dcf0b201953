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
	cmd := a.remote("cost", "Show dollars, GPU-hours held and busy, and waits", func(ctx context.Context, c *client.Client, _ []string) error {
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
	cmd.Flags().StringVar((*string)(&filter.By), "by", string(api.CostByRun), "a line for each `KIND`: run, user, fleet, project or tag:KEY")
	_ = cmd.RegisterFlagCompletionFunc("by", choices(string(api.CostByRun), string(api.CostByUser), string(api.CostByFleet), string(api.CostByProject)))
	timeFlag(cmd, &filter.From, "since", "from this time (default 30d)")
	timeFlag(cmd, &filter.To, "until", "up to this time (default now)")
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	return cmd
}

func drawCost(p *page, cost api.Cost) {
	title, idle := strings.ToUpper(string(cost.By)), cost.By.HasIdle()
	if key, isTag := cost.By.Tag(); isTag {
		title = "TAG " + key
	}
	t := newTable(title, "USER", "GPU-HOURS", "BUSY", "COST", "IDLE GPU-HOURS", "IDLE COST", "MEDIAN WAIT", "P95 WAIT")
	for _, line := range cost.Items {
		waited := line.Wait.Starts > 0
		t.addVerbatim(line.Name, onlyIf(cost.By == api.CostByRun, line.User), hours(line.Used.GPUHours), describeBusy(line.Busy, ""), dollars(line.Used.Dollars),
			onlyIf(idle, hours(line.Idle.GPUHours)), onlyIf(idle, dollars(line.Idle.Dollars)),
			onlyIf(waited, spanOfSeconds(line.Wait.MedianSeconds)), onlyIf(waited, spanOfSeconds(line.Wait.P95Seconds)))
	}
	if p.table(t); len(t.rows) > 0 {
		p.linef("")
	}
	p.linef("From %s to %s:", clock(cost.From), clock(cost.To))
	totals := newTable()
	total := func(label string, s api.Spend) { totals.add(label, hours(s.GPUHours)+" GPU-hours", dollars(s.Dollars)) }
	total("Used", cost.Used)
	total("Idle", cost.Idle)
	for _, volume := range cost.Volumes {
		totals.add("Volume "+onlyIf(cost.By == api.CostByProject, volume.Project+"/")+volume.Name, "", dollars(volume.Dollars))
	}
	total("Total", cost.Total)
	p.table(totals)
	if busy := describeBusy(cost.Busy, " GPU-hours"); busy != "" {
		p.linef("Busy for %s of the %s that were measured.", busy, hours(cost.Busy.MeasuredGPUHours))
	}
	if wait := cost.Wait; wait.Starts > 0 {
		p.linef("Of %s, half waited at most %s, and 95%% at most %s.", plural(wait.Starts, "start"), spanOfSeconds(wait.MedianSeconds), spanOfSeconds(wait.P95Seconds))
	}
}

// describeBusy is empty where nothing was measured, since unknown is not 0%.
func describeBusy(busy api.Busy, unit string) string {
	percent, known := busy.Percent()
	return onlyIf(known, fmt.Sprintf("%s%s (%.0f%%)", hours(busy.GPUHours), unit, percent))
}
