package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement/state"
)

// floor is the number of machines that the fleet rents for itself.
func (f *FleetView) floor() int {
	if f.Filled || f.shrunk {
		return f.Cloud.Min
	}
	return max(f.Cloud.Min, f.Cloud.Target)
}

// keepMinimums rents for the fleets that are below their minimum or have yet to reach their target.
func (p *Pass) keepMinimums() {
	for _, f := range p.Fleets {
		if f.Cloud == nil || f.staying().Machines >= f.floor() || f.Rented.Machines >= f.Cloud.Max || p.overBudget(f) {
			continue
		}
		own := &ShapeView{ShapeEntry: p.State.ShapeEntry(f.Cloud.Shape), NodeCount: 1, RentIn: []*FleetView{f}}
		c := &Cursor{Class: &state.Class{}, Shape: own}
		if !p.wantQuotes(c.Shape) {
			continue
		}
		for f.staying().Machines < f.floor() && !p.stopped {
			o := p.ownRentOption(c, f)
			if o == nil {
				break
			}
			p.book(c, &state.Entry{}, o)
		}
	}
}

// ownRentOption is the first quote within the limits. A cluster grows only where it already has machines.
func (p *Pass) ownRentOption(c *Cursor, f *FleetView) *rentOption {
	var why RentBarrier
	for o := range p.rentOptions(&search{Cursor: c}, &why) {
		apart := f.Cluster && f.staying().Machines > 0 && !slices.ContainsFunc(o.site.Hosts, func(h *HostView) bool { return !h.Retired })
		if !apart && !f.contested(o.load) && f.allows(f.Rented.plus(o.load)) {
			return o
		}
	}
	return nil
}
