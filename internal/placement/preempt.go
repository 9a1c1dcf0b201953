package placement

import (
	"cmp"
	"slices"
)

// eviction is the cheapest way to make room for one node on one host.
type eviction struct {
	// priority and changes say what it was worked out for.
	priority, changes int
	possible          bool
	victims           []*Lease
}

// compareVictims puts first the lease that is least missed: the lowest, and then the youngest.
func compareVictims(a, b *Lease) int {
	return cmp.Or(cmp.Compare(a.Request.Priority, b.Request.Priority), b.Since.Compare(a.Since), cmp.Compare(b.ID, a.ID))
}

// preempt makes room for a request by evicting lower ones, and holds that room. Blocks that are being freed
// already count first, so asking again evicts nobody more.
func (p *pass) preempt(c *cursor, e *entry) []option {
	if c.knownToFail(stepPreempt) {
		return nil
	}
	var best preemption
	for s := range p.sitesFor(c) {
		if !s.fleet.Preemption {
			continue
		}
		if found := p.preemptionAt(c, e, s, false); found.beats(&best) {
			best = found
		}
		if c.shape.nodes > 1 {
			if found := p.preemptionAt(c, e, s, true); found.beats(&best) {
				best = found
			}
		}
	}
	if best.chosen == nil {
		c.fail(stepPreempt)
		return nil
	}
	if len(best.victims) == 0 || p.spend() {
		for _, victim := range best.victims {
			p.evict(victim, e.Key)
		}
		p.hold(e, best.chosen, HoldPreemption)
	}
	return best.chosen
}

// preemption is a choice of seats and the leases that are in its way, least missed first.
type preemption struct {
	chosen  []option
	victims []*Lease
}

func (a *preemption) beats(b *preemption) bool {
	if a.chosen == nil || b.chosen == nil {
		return a.chosen != nil
	}
	order := cmp.Compare(len(a.victims), len(b.victims))
	for i := len(a.victims) - 1; order == 0 && i >= 0; i-- {
		order = compareVictims(a.victims[i], b.victims[i])
	}
	return order < 0 || order == 0 && better(a.chosen, b.chosen)
}

// preemptionAt ranks hosts by their victims. With spread, a victim that is itself a gang is charged in part
// to each host, which finds the case where one eviction frees several.
func (p *pass) preemptionAt(c *cursor, e *entry, s *site, spread bool) preemption {
	const whole = 1 << 20
	chosen := c.choose(s, c.shape.seats(s), func(s *seat) (rank, bool) {
		if !s.host.usable || s.host.retired || s.host.reservation != nil || !p.planEviction(s, e.Priority).possible {
			return rank{}, false
		}
		victims := s.eviction.victims
		if len(victims) == 0 {
			return rank{0, bit(!s.host.isEvictingFor(e.Key)), s.tier, s.host.room()}, true
		}
		cost := int64(0)
		for _, v := range victims {
			if spread {
				cost += whole / int64(min(len(v.Nodes), c.shape.nodes))
			} else {
				cost += whole
			}
		}
		last := victims[len(victims)-1]
		return rank{cost, int64(last.Request.Priority), -last.Since.UnixMicro(), -last.ID, s.tier}, true
	})
	found := preemption{chosen: chosen}
	for _, o := range chosen {
		found.victims = append(found.victims, o.eviction.victims...)
	}
	slices.SortFunc(found.victims, compareVictims)
	found.victims = slices.Compact(found.victims)
	if len(chosen) > 1 && slices.ContainsFunc(found.victims, func(l *Lease) bool { return len(l.Nodes) > 1 }) {
		p.spare(c, s, &found)
	}
	return found
}

func (h *hostView) isEvictingFor(key Key) bool {
	return h.freeing > 0 && slices.ContainsFunc(h.tenants, func(t tenant) bool { return t.lease.EvictedFor == key })
}

// spare lets off each victim that a gang can do without, because another victim frees several hosts.
func (p *pass) spare(c *cursor, s *site, found *preemption) {
	for i := len(found.victims) - 1; i >= 0; i-- {
		rest := slices.Delete(slices.Clone(found.victims), i, i+1)
		gone := make(map[*Lease]bool, len(rest))
		for _, l := range rest {
			gone[l] = true
		}
		chosen := c.choose(s, c.shape.seats(s), func(s *seat) (rank, bool) {
			return rank{s.tier, s.host.room()}, s.host.usable && !s.host.retired && s.host.reservation == nil && p.roomWithout(s, gone)
		})
		if chosen != nil {
			found.chosen, found.victims = chosen, rest
		}
	}
}

func (p *pass) roomWithout(s *seat, gone map[*Lease]bool) bool {
	h := s.host
	room := h.free + h.freeing
	for i := range h.tenants {
		switch t := &h.tenants[i]; {
		case gone[t.lease]:
			room += h.yield(t)
		case h.binds(t, s.ports) != 0 && !p.evicting(t.lease):
			return false
		}
	}
	return room >= s.blocks && !h.portClaimed(s.ports)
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
	lease  *Lease
	blocks int
}

func (p *pass) planEviction(s *seat, priority int) *eviction {
	h := s.host
	if known := s.eviction; known != nil && known.changes == h.changes && known.priority == priority {
		return known
	}
	short := s.blocks - h.free - h.freeing
	var buffer [16]victim
	var forced []*Lease
	candidates := buffer[:0]
	s.eviction = &impossible
	for i := range h.tenants {
		t := &h.tenants[i]
		r := &t.lease.Request
		may := r.Priority < priority && r.Shape.Preemptible && !t.lease.Lost
		switch inTheWay := h.binds(t, s.ports) != 0; {
		case !may && !inTheWay, p.evicting(t.lease):
		case !may:
			return s.eviction
		case inTheWay:
			forced, short = append(forced, t.lease), short-h.yield(t)
		default:
			candidates = append(candidates, victim{t.lease, h.yield(t)})
		}
	}
	if victims, ok := fewest(candidates, short); ok && !h.portClaimed(s.ports) {
		victims = append(victims, forced...)
		slices.SortFunc(victims, compareVictims)
		s.eviction = &eviction{priority: priority, changes: h.changes, possible: true, victims: victims}
	}
	return s.eviction
}

// impossible is shared and never written. No host has made -1 changes, so it is never taken as known.
var impossible = eviction{changes: -1}

// fewest picks as few candidates as free short blocks, and of such sets the least missed.
func fewest(candidates []victim, short int) ([]*Lease, bool) {
	if short <= 0 {
		return nil, true
	}
	need := victimsNeeded(candidates, short)
	if need > len(candidates) {
		return nil, false
	}
	slices.SortFunc(candidates, func(a, b victim) int { return compareVictims(a.lease, b.lease) })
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

func (p *pass) evict(l *Lease, preemptor Key) {
	if p.evicted == nil {
		p.evicted = map[*Lease]bool{}
	}
	p.evicted[l] = true
	p.plan.Evict = append(p.plan.Evict, Eviction{Lease: l.ID, For: preemptor})
	for _, n := range l.Nodes {
		if h := p.host(n.Host); h != nil {
			h.freeing += h.yield(&h.tenants[slices.IndexFunc(h.tenants, func(t tenant) bool { return t.lease == l })])
			h.touch()
		}
	}
}

// host is the view of a host that is in the State and in a fleet.
func (p *pass) host(id string) *hostView {
	e := p.state.hostByID[id]
	if e == nil || p.fleet(e.Fleet) == nil {
		return nil
	}
	hosts := p.siteAt(p.fleet(e.Fleet), e.place()).hosts
	return hosts[slices.IndexFunc(hosts, func(h *hostView) bool { return h.Host == &e.Host })]
}
