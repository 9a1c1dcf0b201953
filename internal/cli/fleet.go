package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) fleetCommand() *cobra.Command {
	var verbose bool
	list := liveView(a, "list", "List fleets and their instances",
		func(ctx context.Context, c *client.Client, _ []string) (api.List[api.Fleet], error) {
			return c.Fleets(ctx)
		},
		func(p *page, fleets api.List[api.Fleet]) { drawFleets(p, fleets.Items, verbose) })
	list.Flags().BoolVarP(&verbose, "verbose", "v", false, "add each instance's number, disk, internal address and age")
	get := liveView(a, "get FLEET", "Show a fleet's instances and configuration",
		func(ctx context.Context, c *client.Client, args []string) (api.Fleet, error) {
			return c.Fleet(ctx, args[0])
		},
		func(p *page, fleet api.Fleet) {
			drawFleets(p, []api.Fleet{fleet}, true)
			drawConfig(p, fleet.Config)
		})
	get.ValidArgsFunction = a.completeFleets
	strays := view(a, "strays", "List rented machines that carry this installation's ID but that Berth did not record",
		func(ctx context.Context, c *client.Client, _ []string) (api.List[api.Stray], error) {
			return c.Strays(ctx)
		}, drawStrays)
	cmd := group("fleet", "List and manage fleets", list, get, a.fleetDeleteCommand(),
		a.drainCommand(), a.undrainCommand(), a.acceptCommand(), a.trustCommand(),
		strays)
	cmd.Aliases = []string{"fleets"}
	return cmd
}

func drawFleets(p *page, fleets []api.Fleet, verbose bool) {
	t := newTable("FLEET", "INSTANCE", "NUMBER", "HOST", "INTERNAL IP", "GPU", "CPU", "MEMORY", "DISK", "PRICE", "STATUS", "BLOCKS", "RUNS", "CREATED")
	for _, fleet := range fleets {
		name := fleet.Name + onlyIf(fleet.Deleting, " (deleting)")
		if len(fleet.Instances) == 0 {
			t.add(name, "", "", "", "", "", "", "", "", "", "empty")
		}
		for _, i := range fleet.Instances {
			var runs []string
			for _, block := range i.Blocks {
				runs = append(runs, block.Run)
			}
			t.add(name, i.Name, onlyIf(verbose, strconv.Itoa(i.Number)), instanceHost(i, verbose), onlyIf(verbose, i.InternalIP),
				gpus(i.GPUName, i.GPUMemoryGB, i.GPUCount), countIfAny(i.CPUs), gigabytes(i.MemoryGB), onlyIf(verbose, gigabytes(i.DiskGB)),
				priceIfAny(i.Price)+onlyIf(i.Spot, " spot"), instanceStatus(i),
				onlyIf(len(i.Blocks) > 0, fmt.Sprintf("%d/%d", i.BusyBlocks(), len(i.Blocks))), brief(runs, 2),
				onlyIf(verbose, ago(i.CreatedAt, p.now)))
		}
	}
	p.tableOr(t, "No fleets. Add one with `berth apply -f FLEET.yml`.")
	drawInstanceMessages(p, fleets)
}

// drawInstanceMessages says each thing once below the table, since hosts that are alike have the same long message.
func drawInstanceMessages(p *page, fleets []api.Fleet) {
	var messages []string
	names := map[string][]string{}
	for _, fleet := range fleets {
		for _, i := range fleet.Instances {
			for _, message := range []string{i.Message, i.Health.Message, maintenance(i.Maintenance)} {
				if message != "" && names[message] == nil {
					messages = append(messages, message)
				}
				names[message] = append(names[message], i.Name)
			}
		}
	}
	for n, message := range messages {
		p.linef("%s%s: %s", onlyIf(n == 0, "\n"), brief(names[message], 6), plain(localTimes(message, p.now)))
	}
}

func instanceHost(i api.Instance, verbose bool) string {
	if i.Backend == "" {
		return i.Hostname
	}
	return joinNonEmpty(" ", i.Backend, i.Region, onlyIf(verbose, i.InstanceType), onlyIf(verbose, i.Hostname))
}

func instanceStatus(i api.Instance) string {
	remarks := joinNonEmpty(", ", onlyIf(i.Evicting, "evicting"), onlyIf(i.Drained && !i.Evicting, "drained"),
		onlyIf(i.Health.Status != api.Healthy, string(i.Health.Status)))
	return string(i.Status) + onlyIf(remarks != "", " ("+remarks+")")
}

func maintenance(m api.Maintenance) string {
	if m == (api.Maintenance{}) {
		return ""
	}
	return joinNonEmpty(": ", "maintenance"+onlyIf(!m.At.IsZero(), " from "+clock(m.At))+onlyIf(!m.Until.IsZero(), " until "+clock(m.Until)), m.Reason)
}

func drawStrays(p *page, strays api.List[api.Stray]) {
	t := newTable("BACKEND", "MACHINE", "NAME", "PRICE", "SEEN")
	for _, stray := range strays.Items {
		t.add(stray.Backend, stray.MachineID, stray.Name, priceIfAny(stray.Price), ago(stray.SeenAt, p.now))
	}
	if p.tableOr(t, "No strays."); len(t.rows) > 0 {
		p.notef("These may still be billed. Berth never deletes them; do so at the provider.")
	}
}

// findInstance takes an instance's name, number or hostname.
func findInstance(fleet api.Fleet, which string) (api.Instance, error) {
	var names []string
	var found []api.Instance
	for _, i := range fleet.Instances {
		if names = append(names, i.Name); which == i.Name || which == strconv.Itoa(i.Number) || which == i.Hostname {
			found = append(found, i)
		}
	}
	if len(found) != 1 {
		return api.Instance{}, fmt.Errorf("%q names %s of %s; choose one of: %s",
			which, plural(len(found), "instance"), fleet.Name, cmp.Or(brief(names, 20), "(it has none)"))
	}
	return found[0], nil
}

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
