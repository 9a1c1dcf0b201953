package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) queueCommand() *cobra.Command {
	limit := 100
	cmd := liveView(a, "queue", "List waiting runs in the order in which they are served",
		func(ctx context.Context, c *client.Client, _ []string) (api.Queue, error) { return c.Queue(ctx, limit) }, drawQueue)
	countFlag(cmd, &limit, 0, "limit", "n", "show the first N; 0 is all")
	return cmd
}

func drawQueue(p *page, queue api.Queue) {
	t := newTable("#", "NAME", "POINTS", "USER", "PRIORITY", "RECENT GPU-HOURS", "SUBMITTED", "WHY", "MESSAGE")
	for _, entry := range queue.Items {
		t.add(strconv.Itoa(entry.Position), entry.Name+onlyIf(entry.Replica > 0, fmt.Sprint(" replica=", entry.Replica)), countIfAny(entry.Points), entry.User,
			strconv.Itoa(entry.Priority), onlyIf(entry.RecentGPUHours > 0, hours(entry.RecentGPUHours)), ago(entry.SubmittedAt, p.now), string(entry.Code), entry.Message)
	}
	p.tableOr(t, "No run is waiting.")
	if len(queue.Items) < queue.Total {
		p.notef("Shown %d of %d; -n 0 shows all.", len(queue.Items), queue.Total)
	}
	if queue.FairShare && len(queue.Items) > 0 {
		p.notef("Within a priority, whoever has had the least GPU time lately goes first; see `berth share`.")
	}
	for _, hold := range queue.Holds {
		p.notef("%s is held for %s.", hold.Instance, hold.Run)
	}
}

func (a *app) retryCommand() *cobra.Command {
	cmd := a.remote("retry RUN", "Cut a run's backoff short, and try it again now", func(ctx context.Context, c *client.Client, args []string) error {
		if err := c.Retry(ctx, args[0]); err != nil {
			return err
		}
		a.printf("Asked %s to try again now.", args[0])
		return nil
	})
	cmd.ValidArgsFunction = a.completeRuns("pending")
	return cmd
}
