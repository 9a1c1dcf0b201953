package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) eventCommand() *cobra.Command {
	filter := client.EventFilter{Limit: 100}
	var watch, asJSON bool
	var list *cobra.Command
	list = a.remote("list", "List events, oldest first", func(ctx context.Context, c *client.Client, _ []string) error {
		if !filter.Since.IsZero() && !list.Flags().Changed("last") {
			filter.Limit = 0
		}
		return a.printEvents(ctx, c, filter, watch, asJSON)
	})
	flags := list.Flags()
	flags.StringVar(&filter.Run, "run", "", "only the events of this `RUN`")
	flags.StringVar(&filter.Run, "within-run", "", "the same as --run `RUN`")
	flags.StringVar(&filter.Fleet, "fleet", "", "only the events of this `FLEET`")
	flags.StringVar(&filter.Fleet, "within-fleet", "", "the same as --fleet `FLEET`")
	timeFlag(list, &filter.Since, "since", "all events from this time on")
	countFlag(list, &filter.Limit, 0, "last", "n", "show the newest N; 0 is all")
	flags.BoolVarP(&watch, "watch", "w", false, "keep printing new events; with --json, one to a line")
	jsonFlag(list, &asJSON)
	for _, name := range []string{"run", "within-run"} {
		_ = list.RegisterFlagCompletionFunc(name, a.completeRuns(""))
	}
	cmd := group("event", "List what happened to runs and fleets", list)
	cmd.Aliases = []string{"events"}
	return cmd
}

func (a *app) printEvents(ctx context.Context, c *client.Client, filter client.EventFilter, watch, asJSON bool) error {
	watcher := c.WatchEvents(filter)
	watcher.OnOutage = a.noteOutage
	for first := true; ; first = false {
		events, err := c.Events(ctx, filter)
		switch {
		case err != nil && (first || !client.Transient(err)):
			return err
		case asJSON && !watch:
			return printJSON(a, events)
		case len(events.Items) > 0:
			filter.After = events.Items[0].ID
		case !watch:
			a.notef("No events.")
		}
		if err == nil {
			filter.Limit = 0
		}
		if err := a.writeEvents(events.Items, asJSON); err != nil || !watch {
			return err
		}
		if _, err := watcher.Next(ctx); err != nil {
			return err
		}
	}
}

// writeEvents takes events newest first, as the API lists them.
func (a *app) writeEvents(events []api.Event, asJSON bool) error {
	t := newTable()
	for _, event := range slices.Backward(events) {
		if asJSON {
			if err := json.NewEncoder(a.Stdout).Encode(event); err != nil {
				return err
			}
			continue
		}
		t.add(clock(event.Time), cmp.Or(event.Run, event.Instance, event.Fleet), event.Message)
	}
	p := a.newPage()
	p.table(t)
	return a.show(p)
}
