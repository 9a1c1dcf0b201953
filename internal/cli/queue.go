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
	t := newTable("#", "NAME", "USER", "PRIORITY", "SUBMITTED", "WHY", "MESSAGE")
	for _, entry := range queue.Items {
		t.add(strconv.Itoa(entry.Position), entry.Name+onlyIf(entry.Replica > 0, fmt.Sprint(" replica=", entry.Replica)), entry.User,
			strconv.Itoa(entry.Priority), ago(entry.SubmittedAt, p.now), string(entry.Code), entry.Message)
	}
	p.tableOr(t, "No run is waiting.")
	if len(queue.Items) < queue.Total {
		p.notef("Shown %d of %d; -n 0 shows all.", len(queue.Items), queue.Total)
	}
	for _, hold := range queue.Holds {
		p.notef("%s is held for %s.", hold.Instance, hold.Run)
	}
}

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

func (a *app) priorityCommand() *cobra.Command {
	cmd := view(a, "priority RUN N", "Change an active run's priority, from 0 to 100",
		func(ctx context.Context, c *client.Client, args []string) (api.Run, error) {
			priority, err := strconv.Atoi(args[1])
			if err != nil {
				return api.Run{}, usagef("%q is not a priority; write a whole number from 0 to 100", args[1])
			}
			return c.SetPriority(ctx, args[0], priority)
		},
		func(p *page, run api.Run) { p.linef("%s has priority %d.", run.Name, run.Priority) })
	cmd.ValidArgsFunction = a.completeRuns("active")
	return cmd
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
