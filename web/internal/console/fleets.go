package console

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/api"
)

const (
	// maxHostsShown bounds a fleet's picture, unless the parameter fleet names it.
	maxHostsShown  = 64
	maxBlocksInRow = 16
)

type fleetsPage struct {
	*frame
	Fleets   []fleetView
	Total    capacity
	Strays   []api.Stray
	Warnings []string
	// Waiting is nil if the broker could not be asked.
	Waiting *int
	Hues    *palette
	// Failing names, by instance ID, the runs that an eviction would end for good.
	Failing map[string][]string
}

type fleetView struct {
	api.Fleet
	Hosts   []hostView
	LeftOut int
	Total   capacity
}

type hostView struct {
	api.Instance
	// Guest means that the host is another project's.
	Guest bool
	// Hold is zero unless the host is kept for a waiting run.
	Hold api.Hold
}

// Working reports whether the host is up and inspected.
func (h hostView) Working() bool { return h.Status == api.InstanceIdle || h.Status == api.InstanceBusy }

// Troubled reports whether the host has a finding.
func (h hostView) Troubled() bool {
	return h.Health.Status == api.Degraded || h.Health.Status == api.Unhealthy
}

// Undrainable reports whether there is something to undrain on a host that is not drained.
func (h hostView) Undrainable() bool { return h.Troubled() || !h.Maintenance.At.IsZero() }

// Acceptable reports whether an admin could take the host as it now is.
func (h hostView) Acceptable() bool { return h.Troubled() && h.Backend == "" && h.BusyBlocks() == 0 }

// HasForeignRuns reports whether another project's run holds some of its blocks.
func (h hostView) HasForeignRuns() bool {
	return slices.ContainsFunc(h.Blocks, func(b api.Block) bool { return api.IsRunOf(b.Run) })
}

// Gist is the first clause of the host's message.
func (h hostView) Gist() string {
	gist, _, _ := strings.Cut(h.Message, ":")
	return gist
}

// Columns is how many blocks stand in one row.
func (h hostView) Columns() int { return max(1, min(len(h.Blocks), maxBlocksInRow)) }

// tile is one free block, or neighbouring blocks that one run, or one other project, holds.
type tile struct {
	api.Block
	Count int
}

// Label names the tile's blocks.
func (t tile) Label() string {
	if t.Count == 1 {
		return fmt.Sprintf("Block %d", t.Number)
	}
	return fmt.Sprintf("Blocks %d to %d", t.Number, t.Number+t.Count-1)
}

// Rows lays the host's blocks out.
func (h hostView) Rows() (rows [][]tile) {
	for blocks := range slices.Chunk(h.Blocks, maxBlocksInRow) {
		var row []tile
		for i, block := range blocks {
			if i > 0 && block.Taken() && block.RunID == blocks[i-1].RunID && block.Run == blocks[i-1].Run {
				row[len(row)-1].Count++
			} else {
				row = append(row, tile{block, 1})
			}
		}
		rows = append(rows, row)
	}
	return rows
}

type capacity struct {
	Blocks, BusyBlocks, GPUs, BusyGPUs int
	Price                              float64
}

func (c *capacity) add(instance api.Instance) {
	c.Price += instance.Price
	if blocks, busy := len(instance.Blocks), instance.BusyBlocks(); blocks > 0 {
		c.Blocks += blocks
		c.BusyBlocks += busy
		c.GPUs += instance.GPUCount
		c.BusyGPUs += instance.GPUCount * busy / blocks
	}
}

func showFleets(v *visit) error {
	fleets, err := v.project.Fleets(v.ctx)
	if err != nil {
		return err
	}
	page := fleetsPage{frame: v.page("Fleets", "/fleets")}
	if v.MayAdminister() {
		if page.Strays, err = v.project.Strays(v.ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(v.ctx, brokerTimeout)
	defer cancel()
	queue, err := v.project.Queue(ctx, 0, 1)
	if err != nil {
		page.Warnings = append(page.Warnings, "The queue and reservations are not shown, since the broker could not be asked: "+v.explain(err))
	} else {
		page.Waiting = &queue.Total
	}
	page.draw(fleets, queue.Holds)
	if err := page.findFailing(v); err != nil {
		return err
	}
	return render(v.c, "fleets", page)
}

func (p *fleetsPage) draw(fleets []api.Fleet, holds []api.Hold) {
	p.Hues = &palette{}
	holdOn := map[[2]string]api.Hold{}
	for _, hold := range holds {
		holdOn[[2]string{hold.Fleet, hold.Instance}] = hold
	}
	for _, fleet := range fleets {
		view := fleetView{Fleet: fleet}
		for _, instance := range fleet.Instances {
			view.Total.add(instance)
			p.Total.add(instance)
			if len(view.Hosts) < maxHostsShown || p.Query.Get("fleet") == fleet.Name {
				view.Hosts = append(view.Hosts, hostView{instance, fleet.Owner != "", holdOn[[2]string{fleet.Name, instance.Name}]})
			}
		}
		view.LeftOut = len(fleet.Instances) - len(view.Hosts)
		p.Fleets = append(p.Fleets, view)
	}
	// Fleets without machines go last.
	slices.SortStableFunc(p.Fleets, func(a, b fleetView) int { return min(1, len(b.Hosts)) - min(1, len(a.Hosts)) })
}

// MayEvict reports whether the host has runs that the user could interrupt.
func (p fleetsPage) MayEvict(h hostView) bool {
	return p.MayAdminister() && !h.Guest && h.Drained && !h.Evicting && h.BusyBlocks() > 0
}

// Own lists the fleets that are the project's to change.
func (p fleetsPage) Own() []fleetView {
	return slices.DeleteFunc(slices.Clone(p.Fleets), func(f fleetView) bool { return f.Owner != "" })
}

// Entered is what a control of the maintenance form held when either of its buttons was refused.
func (p fleetsPage) Entered(control string) string {
	return p.Typed("drain", control) + p.Typed("undrain", control)
}

func (p *fleetsPage) findFailing(v *visit) error {
	p.Failing = map[string][]string{}
	for _, fleet := range p.Fleets {
		for _, host := range fleet.Hosts {
			if !p.MayEvict(host) {
				continue
			}
			for _, id := range host.RunIDs() {
				run, err := v.project.Run(v.ctx, id)
				if err != nil {
					return err
				}
				if !run.SurvivesInterruption() {
					p.Failing[host.ID] = append(p.Failing[host.ID], run.Name)
				}
			}
		}
	}
	return nil
}
