// Package planner decides which waiting requests get leases, preempt, rent or reserve.
//
// A pass copies the little that it uses up into views of the fleets, hosts and shapes. It walks the queue with a cursor for
// each class of equal requests. For each request it tries the steps in serve.go, and a step scores the candidates: the hosts
// that suit a node. To add a rule, add a file with a Limit, or with a step and its score.
//
// It is pure. The broker records what it decides and never replays it, so it may change from one release to the next.
package planner

import (
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// Decide walks the queue in order, serves what it can and passes over the rest. It leaves the State alone.
//
// The plan has about limit leases, denials, preemptors and new machines together, which may be Unlimited. The walk stops
// at the first request past that, so nothing overtakes it, and the plan says that there is More.
func Decide(s *state.State, now time.Time, limit int, word Wording) Plan {
	p := NewPass(s, now, limit, word)
	p.Walk(nil)
	p.Finish()
	return p.Plan
}

// Pass is one walk over the queue, with its own picture of the fleets to use up.
type Pass struct {
	State *state.State
	Now   int64
	// limit is how much more the plan may hold.
	limit int
	Plan  Plan
	word  Wording
	// stopped means that the limit cut the walk short.
	stopped   bool
	nextCheck int64

	Fleets []*FleetView
	Sites  []*Site
	// hosts has a view for each of the State's, in their order.
	hosts              []HostView
	shapes             []*ShapeView
	commonViews        map[string][]*ShapeView
	hostCount, booting int

	queue account
	// accounts and recentUse are nil without fair share.
	accounts  map[placement.Owner]*account
	recentUse map[placement.Owner]float64

	// lends means that some quota does, and nested that some fleet is. The cursors that could only borrow are deferred to a later walk.
	lends, nested bool
	walk          walk
	deferred      []*Cursor
	poolQuota     *quota
	// borrowing counts the quotas that each lease is beyond, and quotasPassed has those that its owner is.
	borrowing    map[*placement.Lease]int
	quotasPassed map[*placement.Lease][]*quotaUse
	// beyondUserQuota has those that borrow by their user's quota. It is filled only if some fleet is nested.
	beyondUserQuota map[*placement.Lease]bool

	// rentedFrom has a machine for each offer that any came from.
	rentedFrom map[string]*HostView
	// evicted are the leases that this pass preempts.
	evicted map[*placement.Lease]bool
	// stuck are the requests of the present priority that only a fleet's limit keeps from renting.
	stuck   []stuckRequest
	scratch []uint8
	// pointsServed counts, by sweep, the points that have been served.
	pointsServed map[string]int
	// diskOwners is read through disks.
	diskOwners diskOwners

	// Observe, if set, is told the outcome of every request, and of a sweep's that of its next point. None is then skipped.
	Observe func(*Cursor, *state.Entry, *Outcome)
	// Visits counts the requests that were looked at.
	Visits int
}

// Result is what a pass did for a request.
type Result uint8

// The results.
const (
	GotNothing Result = iota
	GotLease
	GotPreemption
	GotMachines
	GotReservation
	// AtMaxRunning is for a sweep or a point that was passed over because so many of the sweep's points run.
	AtMaxRunning
	// deferred has its turn in a later walk.
	deferred
)

// Outcome is how a request fared.
type Outcome struct {
	Result Result
	Chosen Assignment
	// Borrowed means that a lease is beyond a quota.
	Borrowed bool
	// Start is when a reservation is due.
	Start int64
	// RentBarrier is why it did not rent, if it got no lease, preemption or machines.
	RentBarrier RentBarrier
}

// served reports whether the request has room, or is on its way to some.
func (o *Outcome) served() bool {
	return o.Result == GotLease || o.Result == GotPreemption || o.Result == GotMachines
}

// NewPass surveys a State, and stands at the head of its queue.
func NewPass(s *state.State, now time.Time, limit int, word Wording) *Pass {
	p := &Pass{State: s, Now: now.UnixMicro(), limit: limit, word: word, nextCheck: placement.Never, rentedFrom: map[string]*HostView{}}
	p.survey()
	if p.lends {
		p.borrowing, p.quotasPassed = map[*placement.Lease]int{}, map[*placement.Lease][]*quotaUse{}
		p.beyondUserQuota = map[*placement.Lease]bool{}
		p.findBorrowers()
	}
	p.stopOverBudget()
	p.retireOverLimit()
	p.openQueue()
	return p
}

func (p *Pass) checkAt(moment int64) {
	if moment > p.Now {
		p.nextCheck = min(p.nextCheck, moment)
	}
}

// spend takes from the limit, or stops the walk.
func (p *Pass) spend(n int) bool {
	if p.limit <= 0 {
		p.stopped, p.Plan.More = true, true
		return false
	}
	p.limit -= n
	return true
}

// Walk serves the queue in order. Given a cursor from CursorFor, it serves that one's entry in its turn, in place of any with
// its key, and returns its outcome without going further.
func (p *Pass) Walk(until *Cursor) Outcome {
	if until != nil {
		p.enqueue(until)
	}
	for p.hasMore() {
		c := p.queue.first
		e := c.entry()
		if until != nil && c != until && e.Key == until.entry().Key {
			p.queue.moveOn(c.next + 1)
			continue
		}
		out := p.serve(c, e)
		if out.Result != deferred {
			if c == until {
				return out
			} else if p.Observe != nil && c.pointsServed == 0 {
				p.Observe(c, e, &out)
			}
		}
		p.queue.moveOn(p.nextAfter(c, e, &out))
	}
	return Outcome{}
}

// hasMore begins the next walk at the end of one.
func (p *Pass) hasMore() bool {
	if p.queue.first == nil && len(p.deferred) > 0 {
		if p.walk++; !p.nested {
			p.walk = pastAllQuotas
		}
		p.enqueue(p.deferred...)
		p.deferred = nil
	}
	return p.queue.first != nil && !p.stopped
}

// nextAfter is the index of the entry that a cursor goes on to. It stays at a sweep's for as long as its points are served.
func (p *Pass) nextAfter(c *Cursor, e *state.Entry, out *Outcome) int {
	switch {
	case out.Result == deferred:
		p.deferred = append(p.deferred, c)
		return len(c.Entries)
	case out.served() && c.pointsServed+1 < e.NewPoints():
		c.pointsServed++
		return c.next
	case out.RentBarrier == RentVolumeInUse && p.Observe == nil:
		return len(c.Entries)
	case out.served() || !c.Wait || p.Observe != nil:
		return c.next + 1
	case out.Result == AtMaxRunning:
		return len(c.Entries)
	}
	return p.nextWorthTrying(c)
}

// Finish does what depends on having seen the whole queue.
func (p *Pass) Finish() {
	if !p.stopped {
		p.replaceIdle()
		p.retireOverBudget()
		p.retireUnwanted()
		p.keepMinimums()
	}
	p.Plan.NextCheck = placement.TimeOf(p.nextCheck)
}
