package placement

import (
	"cmp"
	"slices"
)

// eviction is the cheapest way to make room for one node on one host.
type eviction struct {
	// changes is the host's count when it was worked out.
	changes  int
	possible bool
	victims  []*Lease
}

// compareVictims puts first the lease that is least missed: the lowest, and then the youngest.
func compareVictims(a, b *Lease) int {
	return cmp.Or(cmp.Compare(a.Request.Priority, b.Request.Priority), b.Since.Compare(a.Since), cmp.Compare(b.ID, a.ID))
}

// yield is how many blocks are sure to come free when a tenant goes. After a host is split anew, tenants can
// share a block.
func (h *hostView) yield(t *tenant) int {
	if of := t.lease.Nodes[t.rank].Of; of == 0 || of == h.Blocks {
		return len(t.blocks)
	}
	own := 0
	for _, b := range t.blocks {
		if !slices.ContainsFunc(h.tenants, func(o tenant) bool { return o.lease != t.lease && slices.Contains(o.blocks, b) }) {
			own++
		}
	}
	return own
}

// victim is a lease that may be evicted, and the blocks that this would free.
type victim struct {
	lease            *Lease
	priority, blocks int
}

// evictionAt is the way to make room at a seat for a priority. With spread it prefers victims of many nodes.
func (p *pass) evictionAt(s *seat, priority int, spread bool) *eviction {
	known := &s.evictions[bit(spread)]
	// What a priority cannot do a lower one cannot either, and a pass only goes down in priority.
	if way := *known; way == &impossible || way != nil && way.changes == s.host.changes && way.holdsFor(priority) {
		return way
	}
	*known = &impossible
	if victims, ok := p.victimsAt(s, priority, spread); ok {
		*known = &eviction{changes: s.host.changes, possible: true, victims: victims}
	}
	return *known
}

// impossible is shared, and never written.
var impossible eviction

// holdsFor reports whether a way that was best for a higher priority is open to this one, and so best for it too.
func (e *eviction) holdsFor(priority int) bool {
	return len(e.victims) == 0 || e.victims[len(e.victims)-1].Request.Priority < priority
}

func (p *pass) victimsAt(s *seat, priority int, spread bool) ([]*Lease, bool) {
	h := s.host
	short := s.blocks - h.free - h.freeing
	var buffer [16]victim
	var forced []*Lease
	candidates := buffer[:0]
	for i := 0; len(s.ports) > 0 && i < len(h.tenants); i++ {
		if t := &h.tenants[i]; h.binds(t, s.ports) != 0 && !p.evicting(t.lease) {
			if r := &t.lease.Request; r.Priority >= priority || !r.Shape.Preemptible {
				return nil, false
			}
			forced, short = append(forced, t.lease), short-h.yield(t)
		}
	}
	for _, v := range p.preemptible(h) {
		if v.priority < priority && !slices.Contains(forced, v.lease) {
			candidates = append(candidates, v)
		}
	}
	victims, ok := fewest(candidates, short, spread)
	victims = append(victims, forced...)
	slices.SortFunc(victims, compareVictims)
	return victims, ok && !h.portClaimed(s.ports)
}

// preemptible lists the tenants that some priority could evict.
func (p *pass) preemptible(h *hostView) []victim {
	if h.victims == nil {
		h.victims = []victim{}
		for i := range h.tenants {
			if t := &h.tenants[i]; t.lease.Request.Shape.Preemptible && !p.evicting(t.lease) {
				h.victims = append(h.victims, victim{lease: t.lease, priority: t.lease.Request.Priority, blocks: h.yield(t)})
			}
		}
	}
	return h.victims
}

// fewest picks as few candidates as free short blocks, and of such sets the least missed.
func fewest(candidates []victim, short int, spread bool) ([]*Lease, bool) {
	if short <= 0 {
		return nil, true
	}
	need := victimsNeeded(candidates, short)
	if need > len(candidates) {
		return nil, false
	}
	slices.SortFunc(candidates, func(a, b victim) int {
		if spread && len(a.lease.Nodes) != len(b.lease.Nodes) {
			return cmp.Compare(len(b.lease.Nodes), len(a.lease.Nodes))
		}
		return compareVictims(a.lease, b.lease)
	})
	victims := make([]*Lease, 0, need)
	for i := len(candidates) - 1; short > 0; i-- {
		if left := need - len(victims); i >= left && victimsNeeded(candidates[:i], short) <= left {
			continue
		}
		victims, short = append(victims, candidates[i].lease), short-candidates[i].blocks
	}
	return victims, true
}

// victimsNeeded is how many of the largest candidates free short blocks, or Unlimited if all do not.
func victimsNeeded(candidates []victim, short int) int {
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
	return Unlimited
}
