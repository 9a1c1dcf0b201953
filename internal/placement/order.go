package placement

import (
	"iter"
	"slices"
)

// orders yields the ways to rent for a request, in the order of its quotes. If a quote is ruled out by
// something that may pass, it sets why.
func (p *pass) orders(c *cursor, why *renting) iter.Seq[*order] {
	return func(yield func(*order) bool) {
		quotes := c.shape.quotes.Quotes
		for i := range quotes {
			f := p.fleet(quotes[i].Fleet)
			if f == nil || !slices.Contains(c.shape.rentIn, f) || !c.withinCap(f) {
				continue
			}
			if _, ok := p.usable(c, &quotes[i], f, why); !ok {
				continue
			}
			if o := p.orderFrom(c, f, i, why); o != nil && !yield(o) {
				return
			}
		}
	}
}

// usable checks a quote by the rule that will later judge the host. A machine that the run could not use would
// be rented again and again.
func (p *pass) usable(c *cursor, q *Quote, f *fleetView, why *renting) (share, bool) {
	shape := c.shape
	if q.Group < 0 || q.Group >= len(shape.Groups) || !q.CanCluster && (shape.nodes > 1 || shape.ForFleet && f.Cluster) {
		return share{}, false
	}
	if until, aside := p.state.offersAside.until(q.OfferKey, p.now); aside {
		p.checkAt(until)
		return share{}, false
	}
	if h := p.rentedFrom[q.OfferKey]; q.Single && h != nil {
		if h.booting && *why == rentNoOffers {
			*why = rentOffersTaken
		}
		return share{}, false
	}
	taken, misfit := fit(shape.Shape, &shape.Groups[q.Group], machineFor(shape.Shape, q, f), &f.Fleet)
	return taken, misfit == fits
}

// orderFrom serves a request in the place of one quote. A gang first takes what the fleet has there, and rents for
// its other ranks from that quote or, for other groups and after an offer of one machine, from the next best.
func (p *pass) orderFrom(c *cursor, f *fleetView, lead int, why *renting) *order {
	shape, quotes := c.shape, c.shape.quotes.Quotes
	o := &order{site: p.siteAt(f, quotes[lead].place()), quotes: make([]*Quote, shape.nodes)}
	budget := f.budget(c.user)
	if shape.nodes > 1 {
		o.chosen = match(shape.Shape, c.shortlists(shape.comingSeats(o.site), budget, readyFirst))
	}
	if o.chosen == nil {
		o.chosen = make([]option, shape.nodes)
	}
	gpus := gpusOf(o.chosen)
	for rank := range o.chosen {
		if !o.chosen[rank].isEmpty() {
			continue
		}
		q, taken := p.quoteFor(c, o, shape.GroupOf(rank), lead, why)
		if q == nil {
			return nil
		}
		o.quotes[rank], o.load, gpus = q, o.load.plus(q.Host.load()), gpus+taken.gpus
	}
	if gpus > budget {
		c.capped = true
		if *why == rentNoOffers {
			*why = rentOverCap
		}
		return nil
	}
	if o.load.machines == 0 {
		return nil
	}
	return o
}

func (q *Quote) place() place { return place{q.Host.Backend, q.Host.Region, q.Host.Zone} }

// quoteFor is the lead quote if it will do for one more node of a group, or else the best that will.
func (p *pass) quoteFor(c *cursor, o *order, group *Group, lead int, why *renting) (*Quote, share) {
	quotes := c.shape.quotes.Quotes
	for i := -1; i < len(quotes); i++ {
		q := &quotes[lead]
		if i >= 0 {
			q = &quotes[i]
		}
		if q.Fleet != o.site.fleet.Name || q.place() != o.site.place || q.Single && o.has(q.OfferKey) {
			continue
		}
		if taken, ok := p.usable(c, q, o.site.fleet, why); ok && &c.shape.Groups[q.Group] == group {
			return q, taken
		}
	}
	return nil, share{}
}

func (o *order) has(offerKey string) bool {
	return slices.ContainsFunc(o.quotes, func(q *Quote) bool { return q != nil && q.OfferKey == offerKey })
}
