package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) whyCommand() *cobra.Command {
	cmd := liveView(a, "why RUN", "Say what a run is waiting for, and what to change",
		func(ctx context.Context, c *client.Client, args []string) (api.Why, error) {
			return c.Why(ctx, args[0])
		},
		func(p *page, why api.Why) { drawWhy(p, why, true) })
	cmd.ValidArgsFunction = a.completeRuns("pending,submitted")
	return cmd
}

// drawWhy is the one wording of a wait, for `why`, the plan and an attached run.
func drawWhy(p *page, why api.Why, hosts bool) {
	p.linef("%s", localTimes(why.Message, p.now))
	var f facts
	f.add("Code", string(why.Code))
	f.add("Place in queue", countIfAny(why.Position))
	f.add("Waiting for", brief(why.BlockingRuns, 8))
	if start := why.EstimatedStart; start != nil {
		f.add("Estimated start", fmt.Sprintf("%s (in %s)", clock(*start), span(start.Sub(p.now))))
	}
	if why.RentPrice != nil {
		f.add("Renting now", price(*why.RentPrice)+" an hour")
	}
	p.table(&f.table)
	if !hosts || len(why.Hosts) == 0 {
		return
	}
	t := newTable("INSTANCE", "PASSED OVER BECAUSE")
	for _, host := range why.Hosts {
		t.add(host.Instance, host.Reason)
	}
	p.linef("")
	p.table(t)
}
