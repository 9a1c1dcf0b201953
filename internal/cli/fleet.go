package cli

import (
	"context"
	"fmt"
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
