package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) fleetDeleteCommand() *cobra.Command {
	var instances []string
	var yes bool
	cmd := a.remote("delete FLEET", "Delete a fleet or some of its instances, and give rented machines back",
		func(ctx context.Context, c *client.Client, args []string) error {
			return a.deleteFleet(ctx, c, args[0], instances, yes)
		})
	cmd.ValidArgsFunction = a.completeFleets
	cmd.Flags().StringArrayVarP(&instances, "instance", "i", nil, "only the `INSTANCE` with this number, name or hostname (repeatable)")
	yesFlag(cmd, &yes)
	return cmd
}

// deleteFleet returns only once the machines are gone, since until then they are billed.
func (a *app) deleteFleet(ctx context.Context, c *client.Client, name string, instances []string, yes bool) error {
	fleet, err := c.Fleet(ctx, name)
	if err != nil {
		return err
	}
	var numbers []int
	var ids, names []string
	for _, which := range instances {
		instance, err := findInstance(fleet, which)
		if err != nil {
			return err
		}
		numbers, ids, names = append(numbers, instance.Number), append(ids, instance.ID), append(names, instance.Name)
	}
	subject := cmp.Or(brief(names, 10), fmt.Sprintf("the fleet %s and its %s", name, plural(len(fleet.Instances), "instance")))
	if err := a.confirm(ctx, yes, "Delete "+subject+"?"); err != nil {
		return err
	}
	if err := c.DeleteFleet(ctx, name, numbers); err != nil {
		return err
	}
	if err := a.awaitDeletion(ctx, c, name, ids); err != nil {
		a.notef("berthd carries on deleting; see `berth fleet`.")
		return err
	}
	a.printf("Deleted %s.", subject)
	return nil
}

// awaitDeletion waits for the instances with those IDs to go, or the whole fleet if there are none.
func (a *app) awaitDeletion(ctx context.Context, c *client.Client, name string, ids []string) error {
	watcher := c.WatchFleet(name)
	watcher.OnOutage = a.noteOutage
	for told := map[string]string{}; ; {
		fleet, err := watcher.Next(ctx)
		if client.Status(err) == http.StatusNotFound {
			return nil
		}
		left := slices.DeleteFunc(fleet.Instances, func(i api.Instance) bool { return len(ids) > 0 && !slices.Contains(ids, i.ID) })
		if err != nil || len(left) == 0 || len(ids) == 0 && !fleet.Deleting {
			return err
		}
		for _, instance := range left {
			if instance.Message != told[instance.ID] && instance.Message != "" {
				a.notef("%s: %s: %s", instanceLabel(instance), instance.Status, instance.Message)
			}
			told[instance.ID] = instance.Message
		}
	}
}
