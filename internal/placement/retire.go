package placement

import (
	"cmp"
	"slices"
)

// stuckRequest could rent but for its fleet's limits.
type stuckRequest struct {
	cursor *cursor
	entry  *entry
}

// spareMachines are the fleet's rented machines that nobody uses or counts on, in the order to give them back:
// those that cannot work, those still booting, and then the longest idle.
func (f *fleetView) spareMachines() []*hostView {
	var spare []*hostView
	for _, s := range f.sites {
		for _, h := range s.hosts {
			if h.Rented && !h.retired && !h.planned && h.idle() {
				spare = append(spare, h)
			}
		}
	}
	slices.SortFunc(spare, func(a, b *hostView) int {
		return cmp.Or(cmp.Compare(bit(a.works()), bit(b.works())), cmp.Compare(bit(b.booting), bit(a.booting)),
			a.IdleSince.Compare(b.IdleSince), cmp.Compare(b.order, a.order))
	})
	return spare
}

func (h *hostView) works() bool { return h.Status != Unreachable && h.Status != Failed }

func (p *pass) retire(h *hostView, reason RetireReason) {
	h.retired = true
	f := h.site.fleet
	f.leaving = f.leaving.plus(h.load())
	p.plan.Retire = append(p.plan.Retire, Retirement{Host: h.ID, Reason: reason})
}

func (f *fleetView) staying() load { return f.all.minus(f.leaving) }

// retireOverLimit shrinks fleets whose limits were lowered. It comes before the queue, which might otherwise keep
// every machine busy for ever.
func (p *pass) retireOverLimit() {
	for _, f := range p.fleets {
		if f.Cloud == nil || f.allows(f.staying()) {
			continue
		}
		for _, h := range f.spareMachines() {
			if !f.allows(f.staying()) {
				p.retire(h, RetireOverLimit)
			}
		}
	}
}

// replaceIdle gives back idle machines that keep stuck requests from renting what they need. It waits until all
// of their priority have had their turn, so it takes no machine that one of those can use.
func (p *pass) replaceIdle() {
	stuck := p.stuck
	p.stuck = nil
	for _, s := range stuck {
		if !p.replaceFor(s.cursor, s.entry) && !s.entry.Wait {
			p.denyUnlessHopeful(s.cursor, s.entry, rentAtLimit)
		}
	}
}

func (p *pass) replaceFor(c *cursor, e *entry) bool {
	if chosen := p.findComing(c); chosen != nil {
		p.hold(e, chosen, HoldRental)
		return true
	}
	if c.knownToFail(stepReplace) {
		return false
	}
	var why renting
	for o := range p.orders(c, &why) {
		if doomed, ok := o.inTheWay(); ok {
			for _, h := range doomed {
				p.retire(h, RetireReplaced)
			}
			p.book(c, e, o)
			// Those behind it in its class were passed over, and may be able to do the same.
			p.plan.More = p.plan.More || len(doomed) > 0
			return true
		}
	}
	c.fail(stepReplace)
	return false
}

// inTheWay are the spare machines that must go for an order to fit its fleet's limits, if that is enough.
func (o *order) inTheWay() ([]*hostView, bool) {
	f := o.site.fleet
	total := f.staying().plus(o.load)
	var doomed []*hostView
	for _, h := range f.spareMachines() {
		needed := slices.ContainsFunc(o.chosen, func(own option) bool { return !own.isEmpty() && own.host == h })
		if !needed && !f.allows(total) {
			doomed, total = append(doomed, h), total.minus(h.load())
		}
	}
	if !f.allows(total) {
		return nil, false
	}
	// Under a cap on spend, a dear machine can make it needless to give up a cheap one before it.
	for i := len(doomed) - 1; i >= 0; i-- {
		if kept := total.plus(doomed[i].load()); f.allows(kept) {
			doomed, total = slices.Delete(doomed, i, i+1), kept
		}
	}
	return doomed, true
}

// floor is the number of machines that the fleet rents for itself.
func (f *fleetView) floor() int {
	if f.Filled || f.shrunk {
		return f.Cloud.Min
	}
	return max(f.Cloud.Min, f.Cloud.Target)
}

// retireUnwanted gives back the machines that nobody in the queue has a use for.
func (p *pass) retireUnwanted() {
	for _, f := range p.fleets {
		for _, h := range f.spareMachines() {
			if reason := p.reasonToRetire(h, f); reason != "" {
				f.shrunk = f.shrunk || reason == RetireIdle && h.Status == Ready
				p.retire(h, reason)
			}
		}
	}
}

func (p *pass) reasonToRetire(h *hostView, f *fleetView) RetireReason {
	if f.Cloud == nil {
		return RetireNoFleet
	}
	machines := f.staying().machines
	_, gangShort := p.state.rentingAside.until(h.Gang.asideName(), p.now)
	switch {
	case gangShort && machines > f.floor():
		return RetireGangShort
	case h.Status == Failed, h.booting && machines > f.floor():
		return RetireUnwanted
	case h.booting, h.works() && machines <= f.Cloud.Min:
		return ""
	}
	due := after(h.IdleSince.UnixMicro(), min(h.IdleDuration, f.Cloud.IdleDuration))
	if due > p.now {
		p.checkAt(due)
		return ""
	}
	return RetireIdle
}

// keepMinimums rents for the fleets that are below their minimum or have yet to reach their target.
func (p *pass) keepMinimums() {
	for _, f := range p.fleets {
		if f.Cloud == nil || f.staying().machines >= f.floor() || f.all.machines >= f.Cloud.Max {
			continue
		}
		own := &shapeView{shapeEntry: p.state.shapeByAddr[f.Cloud.Shape], nodes: 1, rentIn: []*fleetView{f}}
		c := &cursor{class: &class{}, shape: own}
		if !p.wantQuotes(c.shape) {
			continue
		}
		for f.staying().machines < f.floor() && !p.stopped {
			o := p.ownOrder(c, f)
			if o == nil {
				break
			}
			p.book(c, &entry{}, o)
		}
	}
}

// ownOrder is the first quote within the limits. A cluster grows only where it already has machines.
func (p *pass) ownOrder(c *cursor, f *fleetView) *order {
	var why renting
	for o := range p.orders(c, &why) {
		apart := f.Cluster && f.staying().machines > 0 && !slices.ContainsFunc(o.site.hosts, func(h *hostView) bool { return !h.retired })
		if !apart && !f.contested(o.load) && f.allows(f.all.plus(o.load)) {
			return o
		}
	}
	return nil
}
