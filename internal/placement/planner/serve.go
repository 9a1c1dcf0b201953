package planner

import (
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// serve gives a request its turn, and counts what it got against its sweep and its accounts.
func (p *Pass) serve(c *Cursor, e *state.Entry) Outcome {
	p.Visits++
	if e.Sweep != nil && p.sweepRoom(e) <= 0 {
		return Outcome{Result: AtMaxRunning}
	}
	out := p.trySteps(c, e)
	if out.served() && !p.stopped {
		p.countPoint(e)
		p.chargeStart(&e.Request, out.Chosen[0].Host.Fleet, out.Chosen.TiedUp())
	}
	return out
}

// trySteps tries each way of getting a request started, best first.
func (p *Pass) trySteps(c *Cursor, e *state.Entry) Outcome {
	if len(p.stuck) > 0 && p.stuck[0].entry.Priority > e.Priority {
		p.replaceIdle()
	}
	if c.Shape.lacksDiskEverywhere() {
		return Outcome{RentBarrier: RentVolumeInUse}
	}
	if out := p.useExisting(c, e); out.Result != GotNothing {
		return out
	}
	if out := p.borrow(c, e); out.Result != GotNothing {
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
			p.denyUnlessPending(c, e, why)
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

func (p *Pass) denyUnlessPending(c *Cursor, e *state.Entry, why RentBarrier) {
	if why == RentTooSoon {
		p.checkAt(placement.After(e.QueuedAt, c.Shape.RentAfter))
	}
	if why.isPending() {
		return
	}
	if d := p.Diagnose(c, why); d.Code != CodeProvisioning && d.Code != CodeVolumeInUse && p.spend(1) {
		p.Plan.Denied = append(p.Plan.Denied, Denied{Request: e.Request, Code: d.Code, Message: d.Summary})
	}
}
