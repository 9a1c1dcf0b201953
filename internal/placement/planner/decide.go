// Package planner decides which waiting requests get leases, preempt, rent or reserve.
//
// A pass copies the little that it uses up into views of the fleets, hosts and shapes. It walks the queue with a cursor for
// each class of equal requests. For each request it tries the steps in Serve, and a step scores the candidates: the hosts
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

	Fleets             []*FleetView
	Sites              []*Site
	shapes             []*ShapeView
	queue              cursors
	hostCount, booting int
	// rentedFrom has a machine for each offer that any came from.
	rentedFrom map[string]*HostView
	// evicted are the leases that this pass preempts.
	evicted map[*placement.Lease]bool
	// stuck are the requests of the present priority that only a fleet's limit keeps from renting.
	stuck   []stuckRequest
	scratch []uint8

	// Observe, if set, is told the outcome of every request. None is then skipped.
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
)

// Outcome is how a request fared.
type Outcome struct {
	Result Result
	Chosen Assignment
	// Start is when a reservation is due.
	Start int64
	// RentBarrier is why it did not rent, if it got no lease, preemption or machines.
	RentBarrier RentBarrier
}

// NewPass surveys a State, and stands at the head of its queue.
func NewPass(s *state.State, now time.Time, limit int, word Wording) *Pass {
	p := &Pass{State: s, Now: now.UnixMicro(), limit: limit, word: word, nextCheck: placement.Never, rentedFrom: map[string]*HostView{}}
	p.survey()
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

// Walk serves the queue in order, up to but not including an entry, or to its end for nil.
func (p *Pass) Walk(until *state.Entry) {
	for len(p.queue) > 0 && !p.stopped {
		c := p.queue[0]
		e := c.entry()
		if until != nil && e.SortKey.Compare(&until.SortKey) >= 0 {
			break
		}
		out := p.Serve(c, e)
		if p.Observe != nil {
			p.Observe(c, e, &out)
		}
		if served := out.Result != GotNothing && out.Result != GotReservation; served || !c.Wait || p.Observe != nil {
			p.moveOn(c.next + 1)
		} else {
			p.moveOn(p.nextHopeful(c))
		}
	}
}

// Serve tries each way of getting a request started, best first.
func (p *Pass) Serve(c *Cursor, e *state.Entry) Outcome {
	p.Visits++
	if len(p.stuck) > 0 && p.stuck[0].entry.Priority > e.Priority {
		p.replaceIdle()
	}
	if out := p.useExisting(c, e); out.Result != GotNothing {
		return out
	}
	chosen, why := p.rent(c, e)
	if chosen != nil {
		return Outcome{Result: GotMachines, Chosen: chosen}
	}
	if why == RentAtLimit {
		p.stuck = append(p.stuck, stuckRequest{cursor: c, entry: e})
	}
	if !e.Wait {
		if why != RentAtLimit {
			p.denyUnlessHopeful(c, e, why)
		}
		return Outcome{RentBarrier: why}
	}
	if chosen, start := p.reserve(c, e); chosen != nil {
		return Outcome{Result: GotReservation, Chosen: chosen, Start: start, RentBarrier: why}
	}
	return Outcome{RentBarrier: why}
}

// useExisting finds a request room on hosts that are ready: now, or else by preemption.
func (p *Pass) useExisting(c *Cursor, e *state.Entry) Outcome {
	promised := p.nominatedRoom(c, e)
	room := promised
	if !allFree(promised) {
		room = p.findRoom(c)
	}
	if room != nil {
		if p.spend(1) {
			p.lease(e, room)
		}
		return Outcome{Result: GotLease, Chosen: room}
	}
	if promised != nil {
		p.hold(e, promised, HoldPreemption)
		return Outcome{Result: GotPreemption, Chosen: promised}
	}
	if chosen := p.preempt(c, e); chosen != nil {
		return Outcome{Result: GotPreemption, Chosen: chosen}
	}
	return Outcome{}
}

func (p *Pass) denyUnlessHopeful(c *Cursor, e *state.Entry, why RentBarrier) {
	if why == RentTooSoon {
		p.checkAt(placement.After(e.QueuedAt, c.Shape.RentAfter))
	}
	if why.isPending() {
		return
	}
	if d := p.Diagnose(c, why); d.Code != CodeProvisioning && p.spend(1) {
		p.Plan.Denied = append(p.Plan.Denied, Denied{Request: e.Request, Code: d.Code, Message: d.Summary})
	}
}

// Finish does what depends on having seen the whole queue.
func (p *Pass) Finish() {
	if !p.stopped {
		p.replaceIdle()
		p.retireUnwanted()
		p.keepMinimums()
	}
	p.Plan.NextCheck = placement.TimeOf(p.nextCheck)
}
