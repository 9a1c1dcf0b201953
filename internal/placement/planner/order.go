package planner

import (
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// Reorders reports whether Order can differ from the order of priority and age in which the State keeps its queue.
func Reorders(s *state.State) bool {
	sharing := s.Sharing()
	return sharing.Fair() || sharing.Pool != "" || slices.ContainsFunc(s.Fleets(), func(f placement.Fleet) bool { return f.Borrowing })
}

// Order lists the queue as it would be served if every request started in its turn. Those that could then only borrow come last.
func Order(s *state.State, now time.Time) []*state.Entry {
	p := NewPass(s, now, placement.Unlimited, nil)
	shared := ""
	if fleets := s.Sharing().Fleets; len(fleets) > 0 {
		shared = fleets[0]
	}
	order, borrowers := make([]*state.Entry, 0, s.Waiting()), []borrower{}
	suiting := map[*ShapeView][]*FleetView{}
	for c := p.queue.first; c != nil; c = p.queue.first {
		fleets, known := suiting[c.Shape]
		if !known && p.lends {
			fleets = c.Shape.suitingFleets()
			suiting[c.Shape] = fleets
		}
		if c.onlyBorrows(fleets) {
			borrowers = append(borrowers, borrower{c.entry(), c.Shape})
		} else {
			order = append(order, c.entry())
		}
		p.chargeStart(&c.entry().Request, shared, c.Shape.LeastGPUs)
		p.queue.moveOn(c.next + 1)
	}
	var last []*state.Entry
	for _, b := range borrowers {
		if p.nested && b.passesOnlyItsProject(suiting[b.shape]) {
			order = append(order, b.Entry)
		} else {
			last = append(last, b.Entry)
		}
	}
	return append(order, last...)
}

// borrower is a request that could only borrow.
type borrower struct {
	*state.Entry
	shape *ShapeView
}

// passesOnlyItsProject reports whether it is within its user's quota in one of some fleets, and charges it there.
func (b borrower) passesOnlyItsProject(fleets []*FleetView) bool {
	for _, f := range fleets {
		if f.Limits.withinUserQuota(b.Owner(), b.shape.Preemptible) >= b.shape.LeastGPUs {
			f.Limits.Charge(&b.Request, b.shape.LeastGPUs)
			return true
		}
	}
	return false
}

// suitingFleets are those in which the shape may rent, or has a host that suits it.
func (v *ShapeView) suitingFleets() []*FleetView {
	return slices.DeleteFunc(slices.Clone(v.AllowedFleets), func(f *FleetView) bool {
		return !slices.Contains(v.RentIn, f) && !slices.ContainsFunc(f.Sites, func(s *Site) bool {
			return slices.ContainsFunc(v.Candidates(s), func(group []Candidate) bool { return len(group) > 0 })
		})
	})
}

// onlyBorrows reports whether the cursor's request would pass a quota in each of some fleets, and may in one. If there is
// a fleet in which it would not, it is charged there.
func (c *Cursor) onlyBorrows(fleets []*FleetView) bool {
	gpus, lent := c.Shape.LeastGPUs, false
	for _, f := range fleets {
		if f.Limits.Remaining(c.Owner) >= gpus {
			f.Limits.Charge(&c.entry().Request, gpus)
			return false
		}
		lent = lent || f.Limits.borrowable(c.Owner, c.Shape.Preemptible) >= gpus
	}
	return lent
}
