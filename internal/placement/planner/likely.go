package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

const (
	// nearHead is how many requests count as near the head of the queue. A sweep counts once for each point.
	nearHead = 16
	// guesses is how many hosts are named for a node that has none held for it, since jobs seldom end in the order of their limits.
	guesses = 3
)

// LikelyHosts guesses where the requests near the head of the queue will run, for those that need an image. The
// first guesses of all come before any second guess. It decides nothing, and no pass reads it.
func LikelyHosts(s *state.State, now time.Time) []placement.LikelyHost {
	p := NewPass(s, now, placement.Unlimited, nil)
	if !slices.ContainsFunc(p.shapes, (*ShapeView).needsImage) {
		return nil
	}
	held := map[placement.Key][]string{}
	for _, hold := range Decide(s, now, placement.Unlimited, nil).Holds {
		held[hold.For] = append(held[hold.For], hold.Hosts...)
	}
	var likely [guesses][]placement.LikelyHost
	ahead := map[*HostView]int{}
	for _, e := range p.head() {
		shape, named := p.CursorFor(e, nil).Shape, map[*HostView]bool{}
		for guess := range likely {
			chosen := p.soonestFree(shape, ahead, func(h *HostView) bool {
				return !named[h] && (held[e.Key] == nil || slices.Contains(held[e.Key], h.ID))
			})
			for _, c := range chosen {
				if named[c.Host] = true; guess == 0 {
					ahead[c.Host] += c.Blocks
				}
				one := placement.LikelyHost{Run: e.Key.Run, Host: c.Host.ID, Image: launch.ImageOn(shape.Shape, c.Host.Host, &c.Host.Site.Fleet.Fleet)}
				if one.Image != 0 && !slices.Contains(likely[guess], one) {
					likely[guess] = append(likely[guess], one)
				}
			}
		}
	}
	return slices.Concat(likely[:]...)
}

func (v *ShapeView) needsImage() bool {
	return slices.ContainsFunc(v.AllowedFleets, func(f *FleetView) bool { return launch.KeyOfImage(&v.Runtime, &f.Fleet) != 0 })
}

// head lists the first requests in the order in which they are served.
func (p *Pass) head() (head []*state.Entry) {
	for _, e := range Order(p.State, placement.TimeOf(p.Now)) {
		count := 1
		if e.NewPoints() > 0 {
			count = min(e.NewPoints(), max(p.sweepRoom(e), 1))
		}
		if head = append(head, slices.Repeat([]*state.Entry{e}, min(count, nearHead-len(head)))...); len(head) == nearHead {
			break
		}
	}
	return head
}

// freeing is the score of a candidate by when it could have room, once the requests ahead have had theirs.
type freeing struct {
	avoided bool
	// turns is how often the host must be filled and emptied first.
	turns int
	// at is when the last of the jobs in the way must end, and jobs is how many those are.
	at       int64
	jobs     int
	hasImage bool
}

func (a freeing) better(b freeing) bool {
	return cmp.Or(cmp.Compare(bit(a.avoided), bit(b.avoided)), cmp.Compare(a.turns, b.turns), cmp.Compare(a.at, b.at),
		cmp.Compare(a.jobs, b.jobs), cmp.Compare(bit(b.hasImage), bit(a.hasImage))) < 0
}

// soonestFree chooses among some hosts those that will first have room for a shape. ahead has the blocks that others will take before.
func (p *Pass) soonestFree(v *ShapeView, ahead map[*HostView]int, among func(*HostView) bool) Assignment {
	rate := func(c *Candidate) (freeing, bool) {
		h, ends := c.Host, p.departures(c.Host)
		room := h.free
		for _, end := range ends {
			room += end.blocks
		}
		if !c.Usable() || !among(h) || room < c.Blocks { // a service keeps the rest for good
			return freeing{}, false
		}
		needed := ahead[h] + c.Blocks - 1
		score := freeing{avoided: c.avoided, turns: needed / room, hasImage: c.hasImage}
		for free := h.free; free <= needed%room; score.jobs++ {
			score.at, free = ends[score.jobs].at, free+ends[score.jobs].blocks
		}
		return score, true
	}
	var best choice[freeing]
	for _, f := range v.AllowedFleets {
		for _, site := range f.Sites {
			if chosen := choose(v, v.Candidates(site), noLimit, rate); chosen.beats(best) {
				best = chosen
			}
		}
	}
	return best.assignment()
}
