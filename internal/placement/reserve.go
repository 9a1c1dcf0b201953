package placement

import (
	"cmp"
	"slices"
)

// departure is a tenant's leaving.
type departure struct {
	at     int64
	blocks int
}

func (c *cursor) mayReserveIn(f *fleetView) bool {
	return f.ReserveAfter > 0 && f.ReserveAfter != Forever && !f.reserved &&
		!slices.Contains(c.failed.reserve, f) && !slices.Contains(c.shape.failed.reserve, f)
}

// reserve holds whole hosts for a request that has waited long enough, and returns them with its expected start.
//
// The choice is made afresh in each pass, yet it converges. It goes by when a host will have room, and failing
// that by how many blocks are missing, and on a reserved host neither grows.
func (p *pass) reserve(c *cursor, e *entry) ([]option, int64) {
	var best []option
	for _, f := range c.shape.fleets {
		if !c.mayReserveIn(f) {
			continue
		}
		ripe := after(e.queued, f.ReserveAfter) <= p.now
		if !c.withinCap(f) {
			c.failed.reserve = append(c.failed.reserve, f)
			continue
		}
		if !ripe && slices.Contains(c.shape.couldReserve, f) {
			continue
		}
		c.capped = false
		switch chosen := p.soonestIn(c, f); {
		case chosen == nil:
			c.blame().reserve = append(c.blame().reserve, f)
		case !ripe:
			c.shape.couldReserve = append(c.shape.couldReserve, f)
		case better(chosen, best):
			best = chosen
		}
	}
	if best == nil {
		return nil, never
	}
	r := &reservation{by: e.Key, start: p.startOf(best)}
	f := best[0].host.site.fleet
	hold := Hold{For: e.Key, Kind: HoldReservation, Fleet: f.Name, Start: timeOf(r.start)}
	for _, o := range best {
		o.host.reservation = r
		hold.Hosts = append(hold.Hosts, o.host.ID)
	}
	f.reserved = true
	f.charge(e.User, gpusOf(best))
	p.plan.Holds = append(p.plan.Holds, hold)
	return best, r.start
}

// soonestIn finds the hosts of a fleet that will be first to have room for the shape.
func (p *pass) soonestIn(c *cursor, f *fleetView) []option {
	var best []option
	for _, s := range f.sites {
		if chosen := c.choose(s, c.shape.seats(s), p.soonest); better(chosen, best) {
			best = chosen
		}
	}
	return best
}

func (p *pass) soonest(s *seat) (rank, bool) {
	h := s.host
	if !h.usable || h.retired || h.portClaimed(s.ports) {
		return rank{}, false
	}
	at, ok := p.roomAt(h, &s.share)
	missing := int64(max(s.blocks-h.free, 0)) << 20 / int64(s.blocks)
	return rank{at, missing, s.tier, h.room}, ok
}

// startOf is when all the seats that soonest ranked will be free.
func (p *pass) startOf(chosen []option) int64 { return max(worst(chosen).rank[0], p.now) }

// roomAt is when the host will have room, which is zero for now and never if that is unknown. It reports
// false if tenants that do not end are in the way.
func (p *pass) roomAt(h *hostView, s *share) (int64, bool) {
	at, free := int64(0), h.free
	if free < s.blocks {
		for _, d := range p.departures(h) {
			if at, free = d.at, free+d.blocks; free >= s.blocks {
				break
			}
		}
	}
	for i := 0; len(s.ports) > 0 && i < len(h.tenants); i++ {
		if t := &h.tenants[i]; h.binds(t, s.ports) != 0 {
			if t.lease.endless() {
				return 0, false
			}
			at = max(at, t.lease.end())
		}
	}
	return at, free >= s.blocks
}

// departures lists the blocks that will come free and are promised to nobody, soonest first.
func (p *pass) departures(h *hostView) []departure {
	if h.ends != nil {
		return h.ends
	}
	h.ends = make([]departure, 0, len(h.tenants))
	unpromised := h.freeing
	for i := range h.tenants {
		t := &h.tenants[i]
		blocks := h.yield(t)
		if p.evicting(t.lease) {
			blocks = min(blocks, unpromised)
			unpromised -= blocks
		} else if t.lease.endless() {
			continue
		}
		h.ends = append(h.ends, departure{at: t.lease.end(), blocks: blocks})
	}
	slices.SortFunc(h.ends, func(a, b departure) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.blocks, b.blocks)) })
	return h.ends
}
