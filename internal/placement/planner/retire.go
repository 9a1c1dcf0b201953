package planner

import (
	"cmp"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// stuckRequest could rent but for its fleet's limits.
type stuckRequest struct {
	cursor *Cursor
	entry  *state.Entry
}

// spareMachines are the fleet's rented machines that nobody uses or counts on, in the order to give them back:
// those that cannot work, those still booting, and then the longest idle.
func (f *FleetView) spareMachines() []*HostView {
	var spare []*HostView
	for _, s := range f.Sites {
		for _, h := range s.Hosts {
			if h.Rented && !h.Retired && !h.Planned && !h.Collecting && h.idle() {
				spare = append(spare, h)
			}
		}
	}
	slices.SortFunc(spare, func(a, b *HostView) int {
		return cmp.Or(cmp.Compare(bit(a.works()), bit(b.works())), cmp.Compare(bit(b.Booting), bit(a.Booting)),
			a.IdleSince.Compare(b.IdleSince), cmp.Compare(b.index, a.index))
	})
	return spare
}

func (h *HostView) works() bool {
	return h.Status != placement.Unreachable && h.Status != placement.Failed && h.Status != placement.Unhealthy
}

func (p *Pass) retire(h *HostView, reason placement.RetireReason) {
	h.Retired = true
	f := h.Site.Fleet
	f.leaving = f.leaving.plus(loadOf(h.Host))
	p.Plan.Retire = append(p.Plan.Retire, placement.Retirement{Host: h.ID, Reason: reason})
}

func (f *FleetView) staying() load { return f.Rented.minus(f.leaving) }

// retireOverLimit shrinks fleets whose limits were lowered. It comes before the queue, which might otherwise keep
// every machine busy for ever.
func (p *Pass) retireOverLimit() {
	for _, f := range p.Fleets {
		if f.Cloud == nil || f.allows(f.staying()) {
			continue
		}
		for _, h := range f.spareMachines() {
			if !f.allows(f.staying()) {
				p.retire(h, placement.RetireOverLimit)
			}
		}
	}
}

// replaceIdle gives back idle machines that keep stuck requests from renting what they need. It waits until all
// of their priority have had their turn, so it takes no machine that one of those can use.
func (p *Pass) replaceIdle() {
	stuck := p.stuck
	p.stuck = nil
	for _, s := range stuck {
		if !p.replaceFor(s.cursor, s.entry) && !s.entry.Wait {
			p.denyUnlessPending(s.cursor, s.entry, RentAtLimit)
		}
	}
}

// WouldReplace reports whether giving back an idle machine would make room for the request that was served last, which a
// fleet's limits kept from renting.
func (p *Pass) WouldReplace(c *Cursor, e *state.Entry) bool {
	p.stuck = p.stuck[:len(p.stuck)-1]
	p.replaceIdle()
	return p.replaceFor(c, e)
}

func (p *Pass) replaceFor(c *Cursor, e *state.Entry) bool {
	if chosen := p.findComing(c); chosen != nil {
		p.hold(e, chosen, HoldRental)
		return true
	}
	if c.knownToFail(stepReplace) {
		return false
	}
	var why RentBarrier
	try := &search{Cursor: c}
	for o := range p.rentOptions(try, &why) {
		if replaced, ok := o.inTheWay(); ok {
			for _, h := range replaced {
				p.retire(h, placement.RetireReplaced)
			}
			p.book(c, e, o)
			// Those behind it in its class were passed over, and may be able to do the same.
			p.Plan.More = p.Plan.More || len(replaced) > 0
			return true
		}
	}
	try.fail(stepReplace)
	return false
}

// inTheWay are the spare machines that must go for an option to fit its fleet's limits, if that is enough.
func (o *rentOption) inTheWay() ([]*HostView, bool) {
	f := o.site.Fleet
	total := f.staying().plus(o.load)
	var replaced []*HostView
	for _, h := range f.spareMachines() {
		needed := slices.ContainsFunc(o.chosen, func(own *Candidate) bool { return own != nil && own.Host == h })
		if !needed && !f.allows(total) {
			replaced, total = append(replaced, h), total.minus(loadOf(h.Host))
		}
	}
	if !f.allows(total) {
		return nil, false
	}
	// Under a cap on spend, a dear machine can make it needless to give up a cheap one before it.
	for i := len(replaced) - 1; i >= 0; i-- {
		if kept := total.plus(loadOf(replaced[i].Host)); f.allows(kept) {
			replaced, total = slices.Delete(replaced, i, i+1), kept
		}
	}
	return replaced, true
}

// retireUnwanted gives back the machines that nobody in the queue has a use for.
func (p *Pass) retireUnwanted() {
	for _, f := range p.Fleets {
		for _, h := range f.spareMachines() {
			if reason := p.reasonToRetire(h, f); reason != "" {
				f.shrunk = f.shrunk || reason == placement.RetireIdle && h.Status == placement.Ready
				p.retire(h, reason)
			}
		}
	}
}

func (p *Pass) reasonToRetire(h *HostView, f *FleetView) placement.RetireReason {
	if f.Cloud == nil {
		return placement.RetireNoFleet
	}
	machines := f.staying().Machines
	_, gangShort := p.State.RentingAside(h.Gang, p.Now)
	switch {
	case h.Status == placement.Unhealthy:
		return placement.RetireUnhealthy
	case gangShort && machines > f.floor():
		return placement.RetireGangShort
	case h.Status == placement.Failed, h.Booting && machines > f.floor():
		return placement.RetireUnwanted
	case h.Booting, h.works() && machines <= f.Cloud.Min:
		return ""
	}
	due := placement.After(h.IdleSince.UnixMicro(), min(h.IdleDuration, f.Cloud.IdleDuration))
	if due > p.Now {
		p.checkAt(due)
		return ""
	}
	return placement.RetireIdle
}
