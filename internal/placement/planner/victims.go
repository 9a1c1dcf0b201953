package planner

import (
	"cmp"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// eviction is the cheapest way to make room for one node on one host.
type eviction struct {
	// changes is the host's count when it was worked out.
	changes  int
	possible bool
	victims  []victim
}

// victim is a lease that may be evicted for a request of a higher priority than this.
type victim struct {
	*placement.Lease
	priority int
}

// borrowerPriority is below any request's.
const borrowerPriority = -1

// asVictim reports false for a lease on a host that nobody may evict.
func (p *Pass) asVictim(l *placement.Lease, h *HostView) (victim, bool) {
	switch {
	case !l.Request.Shape.Preemptible || p.Evicting(l):
		return victim{}, false
	case p.Borrows(l):
		return victim{l, borrowerPriority}, true
	}
	return victim{l, l.Request.Priority}, h.Site.Fleet.Preemption
}

// compareVictims puts first the lease that is least missed: the lowest, and then the youngest.
func compareVictims(a, b victim) int {
	if a.priority != b.priority {
		return cmp.Compare(a.priority, b.priority)
	}
	return compareYouth(a.Lease, b.Lease)
}

func compareYouth(a, b *placement.Lease) int {
	return cmp.Or(b.Since.Compare(a.Since), cmp.Compare(b.ID, a.ID))
}

// freedBy is how many blocks are sure to come free when an allocation goes. After a host is split anew, allocations can
// share a block, and one that is set aside stays so.
func (h *HostView) freedBy(t *state.Allocation) int {
	if of := t.Lease.Nodes[t.Rank].Of; (of == 0 || of == h.Blocks) && len(h.Health.BadBlocks) == 0 {
		return len(t.Blocks)
	}
	own := 0
	for _, b := range t.Blocks {
		if !h.Health.IsBad(b) && !slices.ContainsFunc(h.Allocations, func(o state.Allocation) bool { return o.Lease != t.Lease && slices.Contains(o.Blocks, b) }) {
			own++
		}
	}
	return own
}

// victimShare is a victim, and the blocks that its eviction would free on one host.
type victimShare struct {
	victim
	blocks int
}

// evictionAt is the way to make room at a candidate for a priority. With spread it prefers victims of many nodes.
func (p *Pass) evictionAt(s *Candidate, priority int, spread bool) *eviction {
	known := &s.evictions[bit(spread)]
	// What a priority cannot do a lower one cannot either, and a pass only goes down in priority.
	if way := *known; way == &impossible || way != nil && way.changes == s.Host.changes && way.holdsFor(priority) {
		return way
	}
	*known = &impossible
	if victims, ok := p.victimsAt(s, spread, func(v victim) bool { return v.priority < priority }); ok {
		*known = &eviction{changes: s.Host.changes, possible: true, victims: victims}
	}
	return *known
}

// impossible is shared, and never written.
var impossible eviction

// holdsFor reports whether a way that was best for a higher priority is open to this one, and so best for it too.
func (e *eviction) holdsFor(priority int) bool {
	return len(e.victims) == 0 || e.victims[len(e.victims)-1].priority < priority
}

func (p *Pass) victimsAt(s *Candidate, spread bool, mayEvict func(victim) bool) ([]victim, bool) {
	h := s.Host
	short := s.Blocks - h.free - h.freeing
	var buffer [16]victimShare
	var forced []victim
	candidates := buffer[:0]
	for i := 0; len(s.Ports) > 0 && i < len(h.Allocations); i++ {
		if t := &h.Allocations[i]; h.Binds(t, s.Ports) != 0 && !p.Evicting(t.Lease) {
			v, ok := p.asVictim(t.Lease, h)
			if !ok || !mayEvict(v) {
				return nil, false
			}
			forced, short = append(forced, v), short-h.freedBy(t)
		}
	}
	for _, v := range p.preemptible(h) {
		if mayEvict(v.victim) && !slices.Contains(forced, v.victim) {
			candidates = append(candidates, v)
		}
	}
	victims, ok := fewest(candidates, short, spread)
	victims = append(victims, forced...)
	slices.SortFunc(victims, compareVictims)
	return victims, ok && !h.portClaimed(s.Ports)
}

// preemptible lists the allocations that some priority could evict.
func (p *Pass) preemptible(h *HostView) []victimShare {
	if h.victims == nil {
		h.victims = []victimShare{}
		for i := range h.Allocations {
			if v, ok := p.asVictim(h.Allocations[i].Lease, h); ok {
				h.victims = append(h.victims, victimShare{v, h.freedBy(&h.Allocations[i])})
			}
		}
	}
	return h.victims
}

// fewest picks as few candidates as free short blocks, and of such sets the least missed.
func fewest(candidates []victimShare, short int, spread bool) ([]victim, bool) {
	if short <= 0 {
		return nil, true
	}
	need := victimsNeeded(candidates, short)
	if need > len(candidates) {
		return nil, false
	}
	slices.SortFunc(candidates, func(a, b victimShare) int {
		if spread && len(a.Nodes) != len(b.Nodes) {
			return cmp.Compare(len(b.Nodes), len(a.Nodes))
		}
		return compareVictims(a.victim, b.victim)
	})
	victims := make([]victim, 0, need)
	for i := len(candidates) - 1; short > 0; i-- {
		if left := need - len(victims); i >= left && victimsNeeded(candidates[:i], short) <= left {
			continue
		}
		victims, short = append(victims, candidates[i].victim), short-candidates[i].blocks
	}
	return victims, true
}

// victimsNeeded is how many of the largest candidates free short blocks, or Unlimited if all do not.
func victimsNeeded(candidates []victimShare, short int) int {
	var buffer [16]int
	sizes := buffer[:0]
	for _, v := range candidates {
		sizes = append(sizes, v.blocks)
	}
	slices.Sort(sizes)
	for n := 1; n <= len(sizes); n++ {
		if short -= sizes[len(sizes)-n]; short <= 0 {
			return n
		}
	}
	return placement.Unlimited
}
