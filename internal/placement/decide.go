package placement

import "time"

// Decide walks the queue in order, serves what it can and passes over the rest. It leaves the State alone.
//
// The plan has at most limit leases, rentals and preemptors together, which may be Unlimited. The walk stops at
// the first request that would exceed that, so nothing overtakes it, and the plan says that there is More.
func Decide(s *State, now time.Time, limit int) Plan {
	p := newPass(s, now, limit)
	p.walk(nil)
	p.finish()
	return p.plan
}

// pass is one walk over the queue, with its own picture of the fleets to use up.
type pass struct {
	state *State
	now   int64
	// limit is how much more the plan may hold.
	limit int
	plan  Plan
	// stopped means that the limit cut the walk short.
	stopped   bool
	nextCheck int64

	fleets             []*fleetView
	sites              []*site
	shapes             []*shapeView
	queue              cursors
	hostCount, booting int
	// rentedFrom has a machine for each offer that any came from.
	rentedFrom map[string]*hostView
	// evicted are the leases that this pass preempts.
	evicted map[*Lease]bool
	// stuck are the requests of the present priority that only a fleet's limit keeps from renting.
	stuck   []stuckRequest
	scratch []uint8

	// observe, if set, is told the outcome of every request. None is then skipped.
	observe func(*cursor, *entry, *outcome)
	// visits counts the requests that were looked at.
	visits int
}

// result is what a pass did for a request.
type result uint8

const (
	gotNothing result = iota
	gotLease
	gotPreemption
	gotMachines
	gotReservation
)

// outcome is how a request fared.
type outcome struct {
	result result
	chosen []option
	// start is when a reservation is due.
	start int64
	// renting is why it did not rent, if it got no lease, preemption or machines.
	renting renting
}

func newPass(s *State, now time.Time, limit int) *pass {
	p := &pass{state: s, now: now.UnixMicro(), limit: limit, nextCheck: never, rentedFrom: map[string]*hostView{}}
	p.survey()
	p.retireOverLimit()
	p.openQueue()
	return p
}

func (p *pass) checkAt(moment int64) {
	if moment > p.now {
		p.nextCheck = min(p.nextCheck, moment)
	}
}

// spend takes one from the limit, or stops the walk.
func (p *pass) spend() bool {
	if p.limit <= 0 {
		p.stopped, p.plan.More = true, true
		return false
	}
	p.limit--
	return true
}

// walk serves the queue in order, up to but not including an entry, or to its end for nil.
func (p *pass) walk(until *entry) {
	for len(p.queue) > 0 && !p.stopped {
		c := p.queue[0]
		e := c.entry()
		if until != nil && compareEntries(e, until) >= 0 {
			break
		}
		out := p.serve(c, e)
		if p.observe != nil {
			p.observe(c, e, &out)
		}
		if served := out.result != gotNothing && out.result != gotReservation; served || !c.wait || p.observe != nil {
			p.moveOn(c.next + 1)
		} else {
			p.moveOn(p.nextHopeful(c))
		}
	}
}

// serve tries each way of getting a request started, best first.
func (p *pass) serve(c *cursor, e *entry) outcome {
	p.visits++
	if len(p.stuck) > 0 && p.stuck[0].entry.Priority > e.Priority {
		p.replaceIdle()
	}
	if out := p.useExisting(c, e); out.result != gotNothing {
		return out
	}
	chosen, why := p.rent(c, e)
	if chosen != nil {
		return outcome{result: gotMachines, chosen: chosen}
	}
	if why == rentAtLimit {
		p.stuck = append(p.stuck, stuckRequest{cursor: c, entry: e})
	}
	if !e.Wait {
		if why != rentAtLimit {
			p.denyUnlessHopeful(c, e, why)
		}
		return outcome{renting: why}
	}
	if chosen, start := p.reserve(c, e); chosen != nil {
		return outcome{result: gotReservation, chosen: chosen, start: start, renting: why}
	}
	return outcome{renting: why}
}

// useExisting finds a request room on hosts that are ready: now, or else by preemption.
func (p *pass) useExisting(c *cursor, e *entry) outcome {
	promised := p.promisedSeats(c, e)
	room := promised
	if !allFree(promised) {
		room = p.findRoom(c)
	}
	if room != nil {
		if p.spend() {
			p.lease(e, room)
		}
		return outcome{result: gotLease, chosen: room}
	}
	if promised != nil {
		p.hold(e, promised, HoldPreemption)
		return outcome{result: gotPreemption, chosen: promised}
	}
	if chosen := p.preempt(c, e); chosen != nil {
		return outcome{result: gotPreemption, chosen: chosen}
	}
	return outcome{}
}

func (p *pass) denyUnlessHopeful(c *cursor, e *entry, why renting) {
	if why == rentTooSoon {
		p.checkAt(after(e.queued, c.shape.RentAfter))
	}
	if why.isPending() {
		return
	}
	if v := p.diagnose(c, why); v.code != CodeProvisioning {
		p.plan.Denied = append(p.plan.Denied, Denial{Request: e.Request, Code: v.code, Message: v.summary})
	}
}

// finish does what depends on having seen the whole queue.
func (p *pass) finish() {
	if !p.stopped {
		p.replaceIdle()
		p.retireUnwanted()
		p.keepMinimums()
	}
	p.plan.NextCheck = timeOf(p.nextCheck)
}
