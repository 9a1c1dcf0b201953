package planner

import (
	"cmp"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/internal/placement/state"
)

// departure is an allocation's leaving.
type departure struct {
	at     int64
	blocks int
}

// MayReserveIn reports whether the fleet's one reservation could yet go to the cursor's requests.
func (c *Cursor) MayReserveIn(f *FleetView) bool {
	return f.ReserveAfter > 0 && f.ReserveAfter != placement.Forever && !f.reserved &&
		!slices.Contains(c.failed.reserve, f) && !slices.Contains(c.Shape.failed.reserve, f)
}

// reserve holds whole hosts for a request that has waited long enough, and returns them with its expected start.
//
// The choice is made afresh in each pass, yet it converges. It goes by when a host will have room, and failing
// that by how many blocks are missing, and on a reserved host neither grows.
func (p *Pass) reserve(c *Cursor, e *state.Entry) (Assignment, int64) {
	var best choice[delay]
	for _, f := range c.Shape.AllowedFleets {
		if !c.MayReserveIn(f) {
			continue
		}
		waited := placement.After(e.QueuedAt, f.ReserveAfter) <= p.Now
		try := &search{Cursor: c}
		if !try.withinLimits(f) {
			try.failures().reserve = append(try.failures().reserve, f)
			continue
		}
		if !waited && slices.Contains(c.Shape.couldReserve, f) {
			continue
		}
		switch chosen := p.soonestIn(try, f); {
		case chosen == nil:
			try.failures().reserve = append(try.failures().reserve, f)
		case !waited:
			c.Shape.couldReserve = append(c.Shape.couldReserve, f)
		case chosen.beats(best):
			best = chosen
		}
	}
	if best == nil {
		return nil, placement.Never
	}
	r := &reservation{By: e.Key, start: max(best.worst().score.roomAt, p.Now)}
	f := best[0].Host.Site.Fleet
	hold := Hold{For: e.Key, Kind: HoldReservation, Fleet: f.Name, Start: placement.TimeOf(r.start)}
	for _, o := range best {
		o.Host.Reservation = r
		hold.Hosts = append(hold.Hosts, o.Host.ID)
	}
	f.reserved = true
	chosen := best.assignment()
	f.Limits.Charge(&e.Request, chosen.TiedUp())
	p.takeDisks(e, chosen)
	p.Plan.Holds = append(p.Plan.Holds, hold)
	return chosen, r.start
}

// soonestIn finds the hosts of a fleet that will be first to have room for the shape.
func (p *Pass) soonestIn(c *search, f *FleetView) choice[delay] {
	var best choice[delay]
	for _, s := range f.Sites {
		if c.Shape.lacksDiskAt(s.location()) {
			continue
		}
		if chosen := choose(c.Shape, c.Shape.Candidates(s), c.allowanceIn(f), p.delayAt); chosen.beats(best) {
			best = chosen
		}
	}
	return best
}

// delay is the score of a candidate that could be reserved.
type delay struct {
	// roomAt is when the host will have room.
	roomAt int64
	// missing is the part of the node's blocks that is not free yet, in millionths.
	missing int64
	packing
}

func (a delay) better(b delay) bool {
	switch {
	case a.roomAt != b.roomAt:
		return a.roomAt < b.roomAt
	case a.missing != b.missing:
		return a.missing < b.missing
	}
	return a.packing.better(b.packing)
}

func (p *Pass) delayAt(s *Candidate) (delay, bool) {
	h := s.Host
	if !s.Usable() || h.Retired || h.portClaimed(s.Ports) {
		return delay{}, false
	}
	at, ok := p.roomAt(h, s.Share)
	return delay{roomAt: at, missing: int64(max(s.Blocks-h.free, 0)) * 1e6 / int64(s.Blocks), packing: s.packing()}, ok
}

// roomAt is when the host will have room, which is zero for now and never if that is unknown. It reports
// false if allocations that do not end are in the way.
func (p *Pass) roomAt(h *HostView, s *fit.Share) (int64, bool) {
	at, free := int64(0), h.free
	if free < s.Blocks {
		for _, d := range p.departures(h) {
			if at, free = d.at, free+d.blocks; free >= s.Blocks {
				break
			}
		}
	}
	for i := 0; len(s.Ports) > 0 && i < len(h.Allocations); i++ {
		if t := &h.Allocations[i]; h.Binds(t, s.Ports) != 0 {
			if t.Lease.Endless() {
				return 0, false
			}
			at = max(at, t.Lease.End())
		}
	}
	return at, free >= s.Blocks
}

// departures lists the blocks that will come free and are promised to nobody, soonest first.
func (p *Pass) departures(h *HostView) []departure {
	if h.ends != nil {
		return h.ends
	}
	h.ends = make([]departure, 0, len(h.Allocations))
	unpromised := h.freeing
	for i := range h.Allocations {
		t := &h.Allocations[i]
		blocks := h.freedBy(t)
		if p.Evicting(t.Lease) {
			blocks = min(blocks, unpromised)
			unpromised -= blocks
		} else if t.Lease.Endless() {
			continue
		}
		h.ends = append(h.ends, departure{at: t.Lease.End(), blocks: blocks})
	}
	slices.SortFunc(h.ends, func(a, b departure) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.blocks, b.blocks)) })
	return h.ends
}
