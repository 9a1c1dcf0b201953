package planner

import (
	"cmp"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// preempt makes room for a request by evicting lower ones and borrowers, and holds that room. Blocks that are being freed
// already count first, so asking again evicts nobody more.
func (p *Pass) preempt(c *Cursor, e *state.Entry) Assignment {
	if p.walk != withinQuotas || c.knownToFail(stepPreempt) {
		return nil
	}
	try := &search{Cursor: c}
	best := p.bestPreemption(try, e, (*FleetView).evicts)
	if best.chosen == nil {
		try.fail(stepPreempt)
		return nil
	}
	return p.carryOut(e, best)
}

func (p *Pass) bestPreemption(try *search, e *state.Entry, in func(*FleetView) bool) (best preemption) {
	for s := range try.sites {
		if !in(s.Fleet) {
			continue
		}
		if found := p.preemptionAt(try, e, s, false); found.beats(&best) {
			best = found
		}
		if try.Shape.NodeCount > 1 {
			if found := p.preemptionAt(try, e, s, true); found.beats(&best) {
				best = found
			}
		}
	}
	return best
}

// carryOut evicts the victims, and holds their room for the request.
func (p *Pass) carryOut(e *state.Entry, best preemption) Assignment {
	chosen := best.chosen.assignment()
	if len(best.victims) == 0 || p.spend(1) {
		for _, v := range best.victims {
			cause := placement.Preempted
			if v.priority == borrowerPriority {
				cause = placement.Reclaimed
			}
			p.evict(v.Lease, e.Key, cause)
		}
		p.hold(e, chosen, HoldPreemption)
	}
	return chosen
}

// evicts reports whether anything in the fleet could be evicted, or has been for a request that may still count on it.
func (f *FleetView) evicts() bool { return f.Preemption || f.lent }

// evictionCandidates leaves out the hosts that evictions could not clear, where only borrowers can be evicted.
func (v *ShapeView) evictionCandidates(s *Site) CandidateSet {
	if s.Fleet.Preemption {
		return v.Candidates(s)
	}
	return v.reclaimable.at(v.Shape, s, func(h *HostView, blocks int) bool { return h.free+h.freeing+h.lent >= blocks })
}

// preemption is a choice of candidates and the leases that are in its way, least missed first.
type preemption struct {
	chosen  choice[disruption]
	victims []victim
}

func (a *preemption) beats(b *preemption) bool {
	if a.chosen == nil || b.chosen == nil {
		return a.chosen != nil
	}
	order := cmp.Compare(len(a.victims), len(b.victims))
	for i := len(a.victims) - 1; order == 0 && i >= 0; i-- {
		order = compareVictims(a.victims[i], b.victims[i])
	}
	return order < 0 || order == 0 && a.chosen.beats(b.chosen)
}

// disruption is the score of a candidate that preemption would free.
type disruption struct {
	// victims counts them, in parts of wholeVictim.
	victims int64
	// mostMissed is the last of them by compareVictims, if there is any.
	mostMissed victim
	// forAnother means that its room is not already being cleared for this very request.
	forAnother bool
	packing
}

const wholeVictim = 1 << 20

func (a disruption) better(b disruption) bool {
	switch {
	case a.victims != b.victims:
		return a.victims < b.victims
	case a.mostMissed != b.mostMissed:
		return compareVictims(a.mostMissed, b.mostMissed) < 0
	case a.forAnother != b.forAnother:
		return b.forAnother
	}
	return a.packing.better(b.packing)
}

// preemptionAt ranks hosts by their victims. With spread, a victim that is itself a gang is charged in part
// to each host, which finds the case where one eviction frees several.
func (p *Pass) preemptionAt(c *search, e *state.Entry, s *Site, spread bool) preemption {
	wayAt := func(s *Candidate) *eviction {
		if c.walk == pastProjectQuota {
			return p.claimAt(s, c.Owner.Project, spread)
		}
		return p.evictionAt(s, e.Priority, spread)
	}
	chosen := choose(c.Shape, c.Shape.evictionCandidates(s), c.allowanceIn(s.Fleet), func(s *Candidate) (disruption, bool) {
		if !s.isOpen() {
			return disruption{}, false
		}
		way := wayAt(s)
		if !way.possible {
			return disruption{}, false
		}
		if len(way.victims) == 0 {
			return disruption{forAnother: !s.Host.isEvictingFor(e.Key), packing: s.packing()}, true
		}
		score := disruption{mostMissed: way.victims[len(way.victims)-1], packing: s.packing()}
		score.room = 0 // what is free now says little about what will be
		for _, v := range way.victims {
			if spread {
				score.victims += wholeVictim / int64(min(len(v.Nodes), c.Shape.NodeCount))
			} else {
				score.victims += wholeVictim
			}
		}
		return score, true
	})
	found := preemption{chosen: chosen}
	for _, o := range chosen {
		found.victims = append(found.victims, wayAt(o.Candidate).victims...)
	}
	slices.SortFunc(found.victims, compareVictims)
	found.victims = slices.Compact(found.victims)
	if len(c.Shape.Groups) > 1 || len(chosen) > 1 && slices.ContainsFunc(found.victims, func(v victim) bool { return len(v.Nodes) > 1 }) {
		p.dropNeedlessVictims(c, s, &found)
	}
	return found
}

func (s *Candidate) isOpen() bool { return s.Usable() && !s.Host.Retired && s.Host.Reservation == nil }

func (h *HostView) isEvictingFor(key placement.Key) bool {
	return h.freeing > 0 && slices.ContainsFunc(h.Allocations, func(t state.Allocation) bool { return t.Lease.EvictedFor == key })
}

// dropNeedlessVictims drops each victim that a gang can do without, because another victim frees several hosts, or because its
// groups can change places.
func (p *Pass) dropNeedlessVictims(c *search, s *Site, found *preemption) {
	for i := len(found.victims) - 1; i >= 0; i-- {
		rest := slices.Delete(slices.Clone(found.victims), i, i+1)
		gone := make(map[*placement.Lease]bool, len(rest))
		for _, v := range rest {
			gone[v.Lease] = true
		}
		chosen := choose(c.Shape, c.Shape.evictionCandidates(s), c.allowanceIn(s.Fleet), func(s *Candidate) (disruption, bool) {
			return disruption{packing: s.packing()}, s.isOpen() && p.roomWithout(s, gone)
		})
		if chosen != nil {
			found.chosen, found.victims = chosen, rest
		}
	}
}

func (p *Pass) roomWithout(s *Candidate, gone map[*placement.Lease]bool) bool {
	h := s.Host
	room := h.free + h.freeing
	for i := range h.Allocations {
		switch t := &h.Allocations[i]; {
		case gone[t.Lease]:
			room += h.freedBy(t)
		case h.Binds(t, s.Ports) != 0 && !p.Evicting(t.Lease):
			return false
		}
	}
	return room >= s.Blocks && !h.portClaimed(s.Ports)
}

func (p *Pass) evict(l *placement.Lease, preemptor placement.Key, cause placement.EvictionCause) {
	if p.evicted == nil {
		p.evicted = map[*placement.Lease]bool{}
	}
	p.evicted[l] = true
	p.Plan.Evict = append(p.Plan.Evict, placement.Eviction{Lease: l.ID, For: preemptor, Cause: cause})
	p.updateBorrowers(l)
	for _, n := range l.Nodes {
		if h := p.host(n.Host); h != nil {
			h.freeing += h.freedBy(&h.Allocations[slices.IndexFunc(h.Allocations, func(t state.Allocation) bool { return t.Lease == l })])
			h.touch()
		}
	}
}

// host is the view of a host that is in the State and in a fleet.
func (p *Pass) host(id string) *HostView {
	e := p.State.HostEntry(id)
	if e == nil || p.fleet(e.Fleet) == nil {
		return nil
	}
	i, _ := slices.BinarySearchFunc(p.State.HostEntries(), e, func(a, b *state.HostEntry) int { return a.Compare(&b.Host) })
	return &p.hosts[i]
}
