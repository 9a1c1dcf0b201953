package planner

import (
	"iter"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
)

// rentOptions yields the ways to rent for a request, in the order of its quotes. If a quote is ruled out by
// something that may pass, it sets why.
func (p *Pass) rentOptions(c *search, why *RentBarrier) iter.Seq[*rentOption] {
	return func(yield func(*rentOption) bool) {
		quotes := c.Shape.Quotes.Quotes
		for i := range quotes {
			f := p.fleet(quotes[i].Fleet)
			if f == nil || !slices.Contains(c.Shape.RentIn, f) || !c.withinLimits(f) {
				continue
			}
			if _, ok := p.usable(c.Cursor, &quotes[i], f, why); !ok {
				continue
			}
			if o := p.rentOptionFrom(c, f, i, why); o != nil && !yield(o) {
				return
			}
		}
	}
}

// usable checks a quote by the rule that will later judge the host. A machine that the run could not use would
// be rented again and again.
func (p *Pass) usable(c *Cursor, q *placement.Quote, f *FleetView, why *RentBarrier) (fit.Share, bool) {
	shape := c.Shape
	if q.Group < 0 || q.Group >= len(shape.Groups) || !q.CanCluster && (shape.NodeCount > 1 || shape.ForFleet && f.Cluster) {
		return fit.Share{}, false
	}
	if shape.lacksDiskAt(placeOfQuote(q).location()) {
		return fit.Share{}, false
	}
	if until, aside := p.State.OfferAside(q.OfferKey, p.Now); aside {
		p.checkAt(until)
		return fit.Share{}, false
	}
	if h := p.rentedFrom[q.OfferKey]; q.Single && h != nil {
		if h.Booting && *why == RentNoOffers {
			*why = RentOffersTaken
		}
		return fit.Share{}, false
	}
	taken, misfit := fit.Node(shape.Shape, &shape.Groups[q.Group], machineFor(shape.Shape, q, f), &f.Fleet)
	return taken, misfit == fit.None
}

// rentOptionFrom serves a request in the place of one quote. A gang first takes what the fleet has there, and rents for
// its other ranks from that quote or, for other groups and after an offer of one machine, from the next best.
func (p *Pass) rentOptionFrom(c *search, f *FleetView, lead int, why *RentBarrier) *rentOption {
	shape, quotes := c.Shape, c.Shape.Quotes.Quotes
	o := &rentOption{site: p.siteAt(f, placeOfQuote(&quotes[lead])), quotes: make([]*placement.Quote, shape.NodeCount)}
	allowed := c.allowanceIn(f)
	if shape.NodeCount > 1 {
		o.chosen = match(shape.Shape, shortlists(shape, shape.comingCandidates(o.site), allowed, readyFirst)).assignment()
	}
	if o.chosen == nil {
		o.chosen = make(Assignment, shape.NodeCount)
	}
	gpus := o.chosen.TiedUp()
	for rank := range o.chosen {
		if o.chosen[rank] != nil {
			continue
		}
		q, taken := p.quoteFor(c.Cursor, o, shape.GroupOf(rank), lead, why)
		if q == nil {
			return nil
		}
		o.quotes[rank], o.load, gpus = q, o.load.plus(loadOf(&q.Host)), gpus+taken.Blocks*q.Host.GPUsPerBlock()
	}
	if !allowed.covers(gpus) {
		if *why == RentNoOffers {
			*why = RentOverLimit
		}
		return nil
	}
	if o.load.Machines == 0 {
		return nil
	}
	return o
}

func placeOfQuote(q *placement.Quote) place { return place{q.Host.Backend, q.Host.Region, q.Host.Zone} }

// quoteFor is the lead quote if it will do for one more node of a group, or else the best that will.
func (p *Pass) quoteFor(c *Cursor, o *rentOption, group *placement.Group, lead int, why *RentBarrier) (*placement.Quote, fit.Share) {
	quotes := c.Shape.Quotes.Quotes
	for i := -1; i < len(quotes); i++ {
		q := &quotes[lead]
		if i >= 0 {
			q = &quotes[i]
		}
		if q.Fleet != o.site.Fleet.Name || placeOfQuote(q) != o.site.place || q.Single && o.has(q.OfferKey) {
			continue
		}
		if taken, ok := p.usable(c, q, o.site.Fleet, why); ok && &c.Shape.Groups[q.Group] == group {
			return q, taken
		}
	}
	return nil, fit.Share{}
}

func (o *rentOption) has(offerKey string) bool {
	return slices.ContainsFunc(o.quotes, func(q *placement.Quote) bool { return q != nil && q.OfferKey == offerKey })
}
