package planner

// comingCandidates are those that have room on rented hosts that are ready or booting.
func (v *ShapeView) comingCandidates(s *Site) CandidateSet {
	groups := v.coming.at(v.Shape, s, func(h *HostView, blocks int) bool {
		return h.Rented && !v.IgnoreDrain && (h.Usable || h.Booting) && h.free >= blocks
	})
	v.dropTaken(groups)
	return groups
}

// readiness is the score of a candidate on a rented machine. It prefers what will be there soonest.
type readiness struct {
	planned, booting bool
	packing
}

func (a readiness) better(b readiness) bool {
	switch {
	case a.planned != b.planned:
		return b.planned
	case a.booting != b.booting:
		return b.booting
	}
	return a.packing.better(b.packing)
}

func readyFirst(s *Candidate) (readiness, bool) {
	return readiness{planned: s.Host.Planned, booting: s.Host.Booting, packing: s.packing()}, true
}

// findComing is room for a request once the machines that are booting are ready. Unlike the other steps it can
// fail and later succeed, when someone rents.
func (p *Pass) findComing(c *Cursor) Assignment {
	if p.booting == 0 || c.Shape.noneComingAt == p.hostCount {
		return nil
	}
	var best choice[readiness]
	try := &search{Cursor: c}
	for s := range try.sites {
		if chosen := choose(c.Shape, c.Shape.comingCandidates(s), try.allowanceIn(s.Fleet), readyFirst); chosen.beats(best) {
			best = chosen
		}
	}
	if best == nil && !try.limited {
		c.Shape.noneComingAt = p.hostCount
	}
	return best.assignment()
}
