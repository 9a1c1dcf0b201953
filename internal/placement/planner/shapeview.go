package planner

import (
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/internal/placement/state"
)

// ShapeView is a shape as one pass sees it.
type ShapeView struct {
	*state.ShapeEntry
	// NodeCount is how many it has, and LeastGPUs the least that they see together.
	NodeCount, LeastGPUs int
	// waiting is how many requests have it.
	waiting int
	// EndsAt is when a run that started now would be gone.
	EndsAt int64
	// AllowedFleets are those that it may use, and RentIn those in which it may rent.
	AllowedFleets, RentIn []*FleetView
	// open candidates have room now, coming ones are on hosts that are booting or ready, and all are on any host.
	open, coming, all candidateCache
	failed            failures
	// couldReserve are the fleets in which it could, once it has waited. If that changes, one check is wasted.
	couldReserve []*FleetView
	// wanted means that the plan asks for its quotes.
	wanted bool
	// noneComingAt is how many hosts there were when it last found no room on those that are booting.
	noneComingAt int
	// prospects are by site, once asked for.
	prospects []*prospects
}

func (p *Pass) viewOf(e *state.ShapeEntry) *ShapeView {
	v := &ShapeView{ShapeEntry: e, NodeCount: e.Nodes(), LeastGPUs: e.MinGPUs(), EndsAt: e.EndIfStarted(p.Now)}
	if v.NodeCount == 0 {
		return v
	}
	mayRent := !e.ReuseOnly && len(e.Instances) == 0 && e.RentAfter != placement.Forever
	for _, f := range p.Fleets {
		if fit.Fleet(e.Shape, &f.Fleet, len(p.Fleets) == 1) != fit.None {
			continue
		}
		v.AllowedFleets = append(v.AllowedFleets, f)
		forbidden := f.NoHostAccess && e.Runtime.NeedsHostAccess()
		if mayRent && !forbidden && f.Cloud != nil && f.Cloud.Max >= v.NodeCount {
			v.RentIn = append(v.RentIn, f)
		}
	}
	return v
}

// Candidates are the shape's candidates at a site, on hosts in any status.
func (v *ShapeView) Candidates(s *Site) CandidateSet {
	return v.all.at(v.Shape, s, func(h *HostView, _ int) bool { return !h.Retired })
}
