package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/internal/placement/state"
)

// findRoom is the tightest fit for the cursor's request on hosts that are ready, or nil.
func (p *Pass) findRoom(c *Cursor) Assignment {
	if c.knownToFail(stepPlace) {
		return nil
	}
	return p.tightestRoom(&search{Cursor: c}, stepPlace)
}

func (p *Pass) tightestRoom(try *search, as step) Assignment {
	if try.Shape.Spread {
		return p.spreadRoom(try, as)
	}
	var best choice[packing]
	c := try.Cursor
	for s := range try.sites {
		groups := c.Shape.open.at(c.Shape.Shape, s, c.Shape.couldTake)
		allowed := try.allowanceIn(s.Fleet)
		if chosen := complete(c.Shape, c.Shape.tightest(groups, allowed), allowed); chosen.beats(best) {
			best = chosen
		}
	}
	if best == nil {
		try.fail(as)
	}
	return best.assignment()
}

// tightest is shortlists for candidates that are free now. It is the planner's inner loop, so it first turns away the candidates that
// are no better than a full list's last, and forgets those that are gone: nothing is freed during a pass.
func (v *ShapeView) tightest(groups CandidateSet, allowed allowance) []shortlist[packing] {
	lists := make([]shortlist[packing], len(groups))
	for g, suitable := range groups {
		list, forNode := &lists[g], allowed.forNode(v, g)
		list.size = v.NodeCount
		var lastScore packing
		var lastHost *HostView
		for i := 0; i < len(suitable); i++ {
			s := &suitable[i]
			switch score := s.packing(); {
			case lastHost != nil && (score == lastScore && lastHost.winsTie(s.Host) || lastScore.better(score)):
			case !v.canTake(s):
				suitable[i] = suitable[len(suitable)-1]
				suitable, i = suitable[:len(suitable)-1], i-1
			case forNode.covers(s.TiedUp()):
				// Candidates move as others are dropped, but only from behind this one.
				if list.offer(&option[packing]{Candidate: s, score: score}); len(list.options) == list.size {
					last := &list.options[list.size-1]
					lastScore, lastHost = last.score, last.Host
				}
			}
		}
		groups[g] = suitable
	}
	return lists
}

// couldTake is the hostFilter for hosts with room now.
func (v *ShapeView) couldTake(h *HostView, blocks int) bool {
	return h.Usable && h.free >= blocks || v.IgnoreDrain && h.testable && h.free+h.aside >= blocks
}

// canTake reports whether the shape could have a candidate this moment, were its host ready.
func (v *ShapeView) canTake(s *Candidate) bool {
	return s.Bar == NoBar && s.Host.HasRoom(s.Share) && s.Host.Admits(v.EndsAt) && !s.Host.Retired
}

// dropTaken forgets the candidates that are gone. Nothing is freed during a pass, so they cannot come back.
func (v *ShapeView) dropTaken(groups CandidateSet) {
	for g, suitable := range groups {
		for i := 0; i < len(suitable); {
			if v.canTake(&suitable[i]) {
				i++
				continue
			}
			suitable[i] = suitable[len(suitable)-1]
			suitable = suitable[:len(suitable)-1]
		}
		groups[g] = suitable
	}
}

// lease gives a request its candidates.
func (p *Pass) lease(e *state.Entry, chosen Assignment) {
	l := &placement.Lease{Request: e.Request, Since: placement.TimeOf(p.Now), Nodes: make([]placement.Node, len(chosen))}
	for rank, o := range chosen {
		h := o.Host
		l.Nodes[rank] = p.nodeOn(h, o.Share)
		h.Allocations = append(h.Allocations, state.Allocation{Lease: l, Rank: rank, Blocks: l.Nodes[rank].Blocks})
		aside := min(o.Blocks, h.aside) * int(bit(o.AnyBlock))
		h.free, h.aside = h.free-o.Blocks+aside, h.aside-aside
		if h.Health.OnTrial {
			h.free, h.aside = 0, h.aside+h.free
		}
		h.touch()
		h.Site.Fleet.Limits.Charge(&e.Request, o.TiedUp())
	}
	p.takeDisks(e, chosen)
	p.Plan.Leases = append(p.Plan.Leases, *l)
}

// nodeOn takes free blocks. It prefers an aligned run of them, since neighbouring GPUs share the fastest links.
func (p *Pass) nodeOn(h *HostView, s *fit.Share) placement.Node {
	owners := p.blockOwners(h)
	n := placement.Node{Host: h.ID, Of: h.Blocks, Blocks: make([]int, 0, s.Blocks)}
	for b := 0; s.AnyBlock && b < len(owners) && len(n.Blocks) < s.Blocks; b++ {
		if owners[b] == setAside { // it is there to test them
			n.Blocks = append(n.Blocks, b)
		}
	}
	for b := alignedRun(owners, s.Blocks); len(n.Blocks) < s.Blocks; b++ {
		if owners[b] == 0 {
			n.Blocks = append(n.Blocks, b)
		}
	}
	slices.Sort(n.Blocks)
	each := h.GPUsPerBlock()
	for i := range s.GPUs {
		n.GPUs = append(n.GPUs, n.Blocks[i/each]*each+i%each)
	}
	return n
}

// alignedRun is where a run of free blocks starts at a multiple of its length, or 0 if there is none.
func alignedRun(owners []uint8, length int) int {
	run := 0
	for b, owner := range owners {
		if b%length == 0 {
			run = 0
		}
		if owner == 0 {
			run++
		}
		if run == length {
			return b + 1 - length
		}
	}
	return 0
}

// hold keeps candidates for a request that cannot start yet. It takes blocks that are being freed before those
// that are free, which others can use meanwhile.
func (p *Pass) hold(e *state.Entry, chosen Assignment, kind HoldKind) {
	p.takeDisks(e, chosen)
	var held []string
	for _, o := range chosen {
		h, blocks := o.Host, o.Blocks
		if kind == HoldPreemption {
			promised := min(h.freeing, blocks)
			h.freeing, blocks = h.freeing-promised, blocks-promised
		}
		h.free -= blocks
		h.Held = append(h.Held, heldRoom{By: e.Key, Share: *o.Share})
		h.touch()
		h.Site.Fleet.Limits.Charge(&e.Request, o.TiedUp())
		if !h.Booting {
			held = append(held, h.ID)
		}
	}
	if held != nil {
		p.Plan.Holds = append(p.Plan.Holds, Hold{For: e.Key, Kind: kind, Fleet: chosen[0].Host.Fleet, Hosts: held})
	}
}
