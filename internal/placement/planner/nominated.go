package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement/state"
)

// nominatedRoom are the candidates on the hosts that a request was nominated for, if it can still have them once the evicted are gone.
func (p *Pass) nominatedRoom(c *Cursor, e *state.Entry) Assignment {
	hosts := p.State.Nominated(e.Key)
	if len(hosts) == 0 || len(hosts) != c.Shape.NodeCount {
		return nil
	}
	var chosen Assignment
	for rank, id := range hosts {
		h := p.host(id)
		if h == nil || rank > 0 && h.Site != chosen[0].Host.Site {
			return nil
		}
		s, suits := CandidateOn(c.Shape.Shape, c.Shape.GroupOf(rank), h)
		if !suits || c.Shape.lacksDiskAt(h.Location()) || !s.isOpen() || !p.roomWithout(&s, nil) {
			return nil
		}
		chosen = append(chosen, &s)
	}
	f := chosen[0].Host.Site.Fleet
	if !f.evicts() || !slices.Contains(c.Shape.AllowedFleets, f) || chosen.TiedUp() > f.Limits.Remaining(c.Owner) {
		return nil
	}
	return chosen
}

func allFree(chosen Assignment) bool {
	return chosen != nil && !slices.ContainsFunc(chosen, func(o *Candidate) bool { return !o.Host.HasRoom(o.Share) })
}
