package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/shellword"
)

// selectorFlags adds the flags that pick runs.
func (a *app) selectorFlags(cmd *cobra.Command, s *api.Selector) {
	flags := cmd.Flags()
	flags.StringVar(&s.Status, "status", "", "only these `STATUSES`, such as running,pending, or active or finished")
	flags.StringVar(&s.User, "user", "", "only the runs of the user with this `NAME`")
	flags.StringArrayVar(&s.Tags, "tag", nil, "only the runs with this `TAG`, as NAME=VALUE or NAME (repeatable)")
	flags.StringVar(&s.Glob, "name", "", "only the runs whose whole name matches this `GLOB`, with * and ?")
	flags.StringVar(&s.Sweep, "sweep", "", "the points of the sweep with this `NAME`, in place of other runs")
	_ = cmd.RegisterFlagCompletionFunc("status", choices("active", "finished", "pending", "provisioning", "running", "terminating", "done", "failed", "terminated"))
	_ = cmd.RegisterFlagCompletionFunc("sweep", func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return a.completeSweeps(cmd, nil, prefix)
	})
}

func selects(s api.Selector) bool { return s.Status+s.User+s.Glob+s.Sweep != "" || len(s.Tags) > 0 }

// pointsHint explains why a pattern that only a point's name could fit has matched nothing.
func pointsHint(s api.Selector) string {
	return onlyIf(s.Sweep == "" && strings.Contains(s.Glob, "_"), " A sweep's points match only with --sweep NAME.")
}

// selectable lets a command take selectors in place of the runs that are its first argument. With selectors, its other
// arguments go to act.
func (a *app) selectable(cmd *cobra.Command, act func(ctx context.Context, c *client.Client, s api.Selector, args []string) error) {
	var s api.Selector
	a.selectorFlags(cmd, &s)
	named, others := cmd.RunE, strings.Fields(cmd.Use)[2:]
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		for _, name := range []string{"status", "user", "name", "sweep"} {
			if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" { // an unset shell variable must not select more
				return usagef("--%s is empty", name)
			}
		}
		switch {
		case !selects(s) && len(args) > 0 && strings.ContainsAny(args[0], "*?"):
			return usagef("%q is a pattern, and not a name; write --name %s", args[0], shellword.Quote(args[0]))
		case !selects(s):
			return checkArgs(cmd, args)
		case len(args) > len(others):
			return usagef("give either names or selectors, and not both; a pattern after --name needs quotes, or the shell expands it")
		case len(args) < len(others):
			return usagef("%s is missing", others[len(args)])
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !selects(s) {
			return named(cmd, args)
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		return act(cmd.Context(), c, s, args)
	}
}

// bulk is one change to all the runs that a selector matches.
type bulk struct {
	api.BulkRequest
	// verb begins the question, which is not asked if it is empty. done is a format for the name of a run that was changed.
	verb, done string
	asJSON     bool
}

// changeAll returns the runs that it changed, even if it fails for others.
func (a *app) changeAll(ctx context.Context, c *client.Client, b bulk) (changed []api.BulkOutcome, err error) {
	var outcomes api.List[api.BulkOutcome]
	if b.verb == "" {
		outcomes, err = c.Bulk(ctx, b.BulkRequest)
	} else {
		outcomes, err = a.confirmBulk(ctx, c, b)
	}
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, outcome := range outcomes.Items {
		if outcome.Error != "" {
			failures = append(failures, fmt.Errorf("%s was not changed: %s", outcome.Name, outcome.Error))
		} else if changed = append(changed, outcome); !b.asJSON {
			a.printf(b.done, outcome.Name)
		}
	}
	if b.asJSON {
		failures = append(failures, printJSON(a, outcomes))
	} else if len(outcomes.Items) == 0 {
		a.notef("No run matches that %s applies to.%s", b.Action, pointsHint(b.Select))
	}
	return changed, errors.Join(failures...)
}

// confirmBulk makes the request once the runs that it would change are confirmed, and not at all if there is none.
func (a *app) confirmBulk(ctx context.Context, c *client.Client, b bulk) (api.List[api.BulkOutcome], error) {
	trial := b.BulkRequest
	trial.DryRun = true
	matched, err := c.Bulk(ctx, trial)
	var names []string
	for _, outcome := range matched.Items {
		if outcome.Error == "" {
			names = append(names, outcome.Name)
		}
	}
	if err != nil || len(names) == 0 {
		return matched, err
	}
	if err := a.confirm(ctx, false, fmt.Sprintf("%s %s: %s?", b.verb, plural(len(names), "run"), brief(names, 10))); err != nil {
		return matched, err
	}
	return c.Bulk(ctx, b.BulkRequest)
}
