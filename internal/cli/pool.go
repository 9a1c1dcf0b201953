package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

func (a *app) poolCommand() *cobra.Command {
	list := liveView(a, "list", "List pools and their projects",
		func(ctx context.Context, c *client.Client, _ []string) (api.List[api.Pool], error) {
			return c.Pools(ctx)
		}, drawPools)
	var yes bool
	remove := a.remote("delete POOL", "Have all of a pool's projects leave it", func(ctx context.Context, c *client.Client, args []string) error {
		return a.deletePool(ctx, c, args[0], yes)
	})
	yesFlag(remove, &yes)
	cmd := group("pool", "List and delete the pools in which projects share fleets", list, remove)
	cmd.Aliases = []string{"pools"}
	return cmd
}

func drawPools(p *page, pools api.List[api.Pool]) {
	t := newTable("POOL", "PROJECT", "SHARES", "GPUS", "WEIGHT", "MAX PRIORITY", "LEAVES AFTER")
	for _, pool := range pools.Items {
		var config spec.Pool
		if pool.Config != nil {
			config = *pool.Config
		}
		for _, project := range config.Projects {
			own := slices.DeleteFunc(slices.Clone(config.Fleets), func(fleet string) bool { return !strings.HasPrefix(fleet, project.Name+"/") })
			t.add(pool.Name, project.Name, brief(own, 4), countIfSet(project.GPUs), onlyIf(project.Weight > 0, fmt.Sprint(project.Weight)), countIfSet(project.MaxPriority))
		}
		for _, project := range pool.Leaving {
			t.add(pool.Name, project.Name, "", "", "", "", brief(project.Runs, 4))
		}
	}
	p.tableOr(t, "No pools. Add one with `berth apply -f POOL.yml`.")
}

func (j *application) applyPool(ctx context.Context) error {
	verb := "Update"
	if j.plan.Action == api.ActionCreate {
		verb = "Create"
	}
	if err := j.confirm(ctx, j.yes, verb+" the pool "+j.submission.Config.Name()+"?"); err != nil {
		return err
	}
	pool, err := j.client.ApplyPool(ctx, *j.submission.Config.Pool)
	if err != nil {
		return err
	}
	for _, warning := range pool.Warnings {
		if !slices.Contains(j.plan.Warnings, warning) {
			j.warn(warning)
		}
	}
	if j.asJSON {
		return printJSON(j.app, pool)
	}
	j.printf("The pool %s is in force.", pool.Name)
	return nil
}

func (a *app) deletePool(ctx context.Context, c *client.Client, name string, yes bool) error {
	if err := a.confirm(ctx, yes, "Delete the pool "+name+"? Its projects stop sharing fleets, and their jobs run on."); err != nil {
		return err
	}
	pool, err := c.DeletePool(ctx, name)
	if err != nil {
		return err
	}
	for _, warning := range pool.Warnings {
		a.warn(warning)
	}
	a.printf("Deleted the pool %s.", name)
	return nil
}
