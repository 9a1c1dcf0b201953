package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
)

// prospects are what a shape could have at a site under ever kinder assumptions.
type prospects struct {
	// now means that it fits this moment, limits aside, and unheld that it would if nothing were held for others.
	now, unheld bool
	// It fits once booting hosts are ready (booted), once all runs have ended (idle), or if every host worked too (ever).
	booted, idle, ever bool
	// scattered means that enough is free in total.
	scattered bool
	// butForPorts means that enough blocks are free where they are needed, whatever ports are in use there.
	butForPorts bool
	// least is the fewest GPUs that it could tie up there.
	least int
}

// prospectsAt is worked out once for a shape, at the first of its requests to get nothing.
func (p *Pass) prospectsAt(v *ShapeView, s *Site) prospects {
	for len(v.prospects) <= s.id {
		v.prospects = append(v.prospects, nil)
	}
	if known := v.prospects[s.id]; known != nil && !known.now {
		return *known
	}
	groups := v.Candidates(s)
	could := func(ok func(*Candidate) bool) bool {
		return choose(v, groups, noLimit, func(s *Candidate) (gpuCount, bool) { return 0, !s.Host.Retired && ok(s) }) != nil
	}
	cheapest := choose(v, groups, noLimit, func(s *Candidate) (gpuCount, bool) { return gpuCount(s.TiedUp()), !s.Host.Retired && !s.Host.Planned }).assignment()
	at := prospects{ever: cheapest != nil, least: cheapest.TiedUp()}
	at.idle = at.ever && could(func(s *Candidate) bool { return s.Usable() })
	at.unheld = at.idle && could(func(s *Candidate) bool {
		return s.Usable() && p.FreeFor(s.Host, s.Share) >= s.Blocks && s.Host.BoundPort(s.Ports) == 0
	})
	at.butForPorts = at.idle && !at.unheld && slices.ContainsFunc(v.Groups, func(g placement.Group) bool { return len(g.Ports) > 0 }) &&
		could(func(s *Candidate) bool { return s.Usable() && p.unleased(s.Host) >= s.Blocks })
	at.now = at.unheld && could(func(s *Candidate) bool { return s.Usable() && v.canTake(s) })
	at.scattered = at.idle && v.enoughInTotal(groups)
	at.booted = p.booting > 0 && (v.awaitsCheck(s) ||
		!at.now && could(func(s *Candidate) bool { return (s.Host.Usable || s.Host.Booting) && v.canTake(s) }))
	v.prospects[s.id] = &at
	return at
}

// gpuCount is the score of a candidate by the GPUs that the node would tie up there.
type gpuCount int

func (a gpuCount) better(b gpuCount) bool { return a < b }

// awaitsCheck reports whether the site has a host that may yet turn out to suit the shape.
func (v *ShapeView) awaitsCheck(s *Site) bool {
	return slices.ContainsFunc(s.Hosts, func(h *HostView) bool {
		if !h.Booting || h.Blocks > 0 {
			return false
		}
		_, why := fit.Node(v.Shape, &v.Groups[0], h.Host, &s.Fleet.Fleet)
		return why == fit.Unchecked
	})
}

// enoughInTotal reports whether the shape would fit if free blocks could be pooled across hosts.
func (v *ShapeView) enoughInTotal(groups CandidateSet) bool {
	counted := map[*HostView]bool{}
	gpus := 0
	for g, suitable := range groups {
		nodes := 0.0
		for i := range suitable {
			s := &suitable[i]
			if h := s.Host; s.Usable() && h.free > 0 && h.BoundPort(s.Ports) == 0 {
				nodes += float64(h.free) / float64(s.Blocks)
				if len(groups) > 1 && !counted[h] {
					counted[h], gpus = true, gpus+h.free*h.GPUsPerBlock()
				}
			}
		}
		if nodes+fit.Slack < float64(v.Groups[g].Nodes) {
			return false
		}
	}
	return len(groups) == 1 || gpus >= v.LeastGPUs
}
