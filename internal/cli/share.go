package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) shareCommand() *cobra.Command {
	return liveView(a, "share", "Show each user's standing under fair share, and in a pool each project's",
		func(ctx context.Context, c *client.Client, _ []string) (api.Share, error) { return c.Share(ctx) }, drawShare)
}

func drawShare(p *page, share api.Share) {
	if share.Pool != "" {
		p.table(standingsTable("PROJECT", share.Projects, true))
		p.linef("")
		p.notef("The projects of the pool %s take turns by their use of its shared fleets.", share.Pool)
	}
	fair := share.HalfLifeSeconds > 0
	p.tableOr(standingsTable("USER", share.Users, fair), "Nobody has a run under way"+onlyIf(fair, ", or any recent GPU time")+".")
	if fair {
		p.notef("Within a priority, the next start goes to the user with the fewest recent GPU-hours for their weight. They halve every %s.",
			spanOfSeconds(share.HalfLifeSeconds))
	} else {
		p.notef("This project's policy has no fair_share, so its runs of one priority start oldest first.")
	}
}

func standingsTable(title string, standings []api.Standing, fair bool) *table {
	t := newTable(title, "WEIGHT", "RECENT GPU-HOURS", "GPUS", "QUOTA", "WAITING")
	for _, s := range standings {
		t.add(s.Name, onlyIf(fair, fmt.Sprint(s.Weight)), onlyIf(fair, hours(s.RecentGPUHours)), strconv.Itoa(s.GPUs), countIfSet(s.Quota), strconv.Itoa(s.Waiting))
	}
	return t
}
