package placement

import (
	"cmp"
	"slices"
)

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
		if !s.host.isOpen() {
			return rank{}, false
		}
		way := p.evictionAt(s, e.Priority, spread)
		if !way.possible {
			return rank{}, false
		}
		victims := way.victims
		if len(victims) == 0 {
			return rank{0, bit(!s.host.isEvictingFor(e.Key)), s.tier, s.host.room}, true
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
		found.victims = append(found.victims, p.evictionAt(o.seat, e.Priority, spread).victims...)
	}
	slices.SortFunc(found.victims, compareVictims)
	found.victims = slices.Compact(found.victims)
	if len(c.shape.Groups) > 1 || len(chosen) > 1 && slices.ContainsFunc(found.victims, func(l *Lease) bool { return len(l.Nodes) > 1 }) {
		p.spare(c, s, &found)
	}
	return found
}

func (h *hostView) isOpen() bool { return h.usable && !h.retired && h.reservation == nil }

func (h *hostView) isEvictingFor(key Key) bool {
	return h.freeing > 0 && slices.ContainsFunc(h.tenants, func(t tenant) bool { return t.lease.EvictedFor == key })
}

// spare lets off each victim that a gang can do without, because another victim frees several hosts, or because its
// groups can change places.
func (p *pass) spare(c *cursor, s *site, found *preemption) {
	for i := len(found.victims) - 1; i >= 0; i-- {
		rest := slices.Delete(slices.Clone(found.victims), i, i+1)
		gone := make(map[*Lease]bool, len(rest))
		for _, l := range rest {
			gone[l] = true
		}
		chosen := c.choose(s, c.shape.seats(s), func(s *seat) (rank, bool) {
			return rank{s.tier, s.host.room}, s.host.isOpen() && p.roomWithout(s, gone)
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
