package planner

import (
	"slices"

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
	// reclaimable ones would have room without borrowers.
	reclaimable candidateCache
	failed      failures
	// couldReserve are the fleets in which it could, once it has waited. If that changes, one check is wasted.
	couldReserve []*FleetView
	// couldBorrow means that it has found idle room past a quota. If that has gone since, one request is deferred in vain.
	couldBorrow bool
	// nothingToClaim are the projects for which stepClaim has failed, whatever the user.
	nothingToClaim []string
	// wanted means that the plan asks for its quotes.
	wanted bool
	// noneComingAt is how many hosts there were when it last found no room on those that are booting.
	noneComingAt int
	// prospects are by site, once asked for.
	prospects []*prospects
	// disks is the pass's, if the shape has volumes.
	disks diskOwners
}

func (p *Pass) viewOf(e *state.ShapeEntry) *ShapeView {
	v := &ShapeView{ShapeEntry: e, NodeCount: e.Nodes(), LeastGPUs: e.MinGPUs(), EndsAt: e.EndIfStarted(p.Now)}
	if v.NodeCount == 0 {
		return v
	}
	if len(e.Volumes) > 0 {
		v.disks = p.disks()
	}
	volumesGone := e.Runtime.NamedVolumes && len(e.Volumes) == 0
	mayRent := !volumesGone && !e.ReuseOnly && len(e.Instances) == 0 && e.RentAfter != placement.Forever
	known := p.FleetsOf(e.Project)
	for _, f := range known {
		if fit.Fleet(e.Shape, &f.Fleet, len(known) == 1) != fit.None {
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

// sharedViewOf gives a pool's projects one view of a shape if they can use the same fleets for it, so that a pass does not
// search those once for each project.
func (p *Pass) sharedViewOf(e *state.ShapeEntry) *ShapeView {
	v := p.viewOf(e)
	if e.Common != "" && len(v.RentIn) == 0 && len(e.Volumes) == 0 {
		for _, other := range p.commonViews[e.Common] {
			if slices.Equal(other.AllowedFleets, v.AllowedFleets) {
				return other
			}
		}
		if p.commonViews == nil {
			p.commonViews = map[string][]*ShapeView{}
		}
		p.commonViews[e.Common] = append(p.commonViews[e.Common], v)
	}
	p.shapes = append(p.shapes, v)
	return v
}

// FleetsOf lists the fleets that a project may know of: its own, and those that its pool shares.
func (p *Pass) FleetsOf(project string) []*FleetView {
	sharing := p.State.Sharing()
	if sharing.Pool == "" {
		return p.Fleets
	}
	return slices.DeleteFunc(slices.Clone(p.Fleets), func(f *FleetView) bool { return !sharing.Lets(project, f.Name) })
}

// Candidates are the shape's candidates at a site, on hosts in any status.
func (v *ShapeView) Candidates(s *Site) CandidateSet {
	return v.all.at(v.Shape, s, func(h *HostView, _ int) bool { return !h.Retired })
}
