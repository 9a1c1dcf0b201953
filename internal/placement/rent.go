package placement

import "slices"

// renting is why a request does not rent.
type renting uint8

const (
	rentNotAllowed renting = iota
	rentOverCap
	rentTooSoon
	rentSetAside
	rentQuoting
	rentNoOffers
	rentAtLimit
	// rentOffersTaken means that others ahead have just taken the offers that would do, and the next
	// quotes may hold more.
	rentOffersTaken
	// rentNoRoom means that the fleets are at their limits with nothing idle, so that quotes would not help.
	rentNoRoom
)

// isPending reports whether a request has reason to stay although it does not queue.
func (r renting) isPending() bool {
	return r == rentTooSoon || r == rentQuoting || r == rentOffersTaken
}

// order is machines that would serve a request together with some that its fleet has.
type order struct {
	site *site
	// chosen has an empty option for each rank that needs a new machine, and quotes has these machines.
	chosen []option
	quotes []*Quote
	load   load
}

// rent counts on machines that are booting, or else asks for new ones, and holds the request's part of them.
// A request that may not rent yet counts on none: it would push those behind it to rent again.
func (p *pass) rent(c *cursor, e *entry) ([]option, renting) {
	if why, barred := p.barredFromRenting(c, e); barred {
		return nil, why
	}
	if chosen := p.findComing(c); chosen != nil {
		p.hold(e, chosen, HoldRental)
		return chosen, 0
	}
	if c.knownToFail(stepRent) {
		if c.failed.steps&stepRent != 0 {
			return nil, c.failed.renting
		}
		return nil, c.shape.failed.renting
	}
	o, why := p.findOrder(c)
	if o == nil {
		c.fail(stepRent)
		c.blame().renting = why
		return nil, why
	}
	return p.book(c, e, o), 0
}

func (p *pass) barredFromRenting(c *cursor, e *entry) (renting, bool) {
	if len(c.shape.rentIn) == 0 {
		return rentNotAllowed, true
	}
	if len(p.state.rentingAside) > 0 {
		if until, aside := p.state.rentingAside.until(e.Key.asideName(), p.now); aside {
			p.checkAt(until)
			return rentSetAside, true
		}
	}
	return rentTooSoon, c.shape.RentAfter > 0 && after(e.queued, c.shape.RentAfter) > p.now
}

// comingSeats are those that have room on rented hosts that are ready or booting.
func (v *shapeView) comingSeats(s *site) seating {
	groups := v.coming.at(v.Shape, s, func(h *hostView, blocks int) bool {
		return h.Rented && (h.usable || h.booting) && h.free >= blocks
	})
	v.dropTaken(groups)
	return groups
}

// readyFirst prefers what will be there soonest, and then the tightest fit.
func readyFirst(s *seat) (rank, bool) {
	return rank{bit(s.host.planned), bit(s.host.booting), s.tier, s.host.room}, true
}

// findComing is room for a request once the machines that are booting are ready. Unlike the other steps it can
// fail and later succeed, when someone rents.
func (p *pass) findComing(c *cursor) []option {
	if p.booting == 0 || c.shape.noneComingAt == p.hostCount {
		return nil
	}
	c.capped = false
	var best []option
	for s := range p.sitesFor(c) {
		if chosen := c.choose(s, c.shape.comingSeats(s), readyFirst); better(chosen, best) {
			best = chosen
		}
	}
	if best == nil && !c.capped {
		c.shape.noneComingAt = p.hostCount
	}
	return best
}

// findOrder takes the first quote that fits its fleet's limits, or else the first that will once the machines
// that are being given back are gone.
func (p *pass) findOrder(c *cursor) (*order, renting) {
	fleets := slices.DeleteFunc(slices.Clone(c.shape.rentIn), func(f *fleetView) bool { return !c.withinCap(f) })
	if len(fleets) == 0 {
		return nil, rentOverCap
	}
	if !slices.ContainsFunc(fleets, (*fleetView).couldMakeRoom) {
		return nil, rentNoRoom
	}
	if !p.wantQuotes(c.shape) {
		for _, f := range fleets {
			f.awaited += c.shape.nodes * c.shape.waiting
		}
		return nil, rentQuoting
	}
	var later *order
	why := rentNoOffers
	for o := range p.orders(c, &why) {
		switch f := o.site.fleet; {
		case f.contested(o.load):
			return nil, rentQuoting
		case f.allows(f.all.plus(o.load)):
			return o, 0
		case later == nil && f.allows(f.staying().plus(o.load)):
			later = o
		default:
			why = rentAtLimit
		}
	}
	return later, why
}

func (f *fleetView) allows(l load) bool {
	return l.machines <= f.Cloud.Max && (f.Cloud.MaxHourlySpend <= 0 || l.spend <= f.Cloud.MaxHourlySpend+slack)
}

// contested reports whether renting could take a slot from someone ahead whose quotes have yet to come.
func (f *fleetView) contested(l load) bool {
	return f.awaited > 0 && (f.Cloud.MaxHourlySpend > 0 || f.all.machines+f.awaited+l.machines > f.Cloud.Max)
}

func (f *fleetView) couldMakeRoom() bool {
	return f.staying().machines < f.Cloud.Max || len(f.spareMachines()) > 0
}

// wantQuotes asks for a shape's quotes to be kept fresh, and reports whether they are.
func (p *pass) wantQuotes(v *shapeView) bool {
	fresh := v.hasQuotes(p.now)
	if !v.wanted {
		v.wanted = true
		want := v.want()
		want.Missing = !fresh
		p.plan.WantQuotes = append(p.plan.WantQuotes, *want)
	}
	return fresh
}

func (v *shapeView) hasQuotes(now int64) bool {
	return v.quotes != nil && now < after(v.quotes.At.UnixMicro(), QuoteLife)
}

func (v *shapeView) want() *QuoteWant {
	want := &QuoteWant{Shape: v.Shape, Missing: true}
	for _, f := range v.rentIn {
		want.Fleets = append(want.Fleets, f.Name)
	}
	return want
}

// book holds an order's machines for a request, and rents them if the fleet's limits allow that yet. If not they
// still count against the limits, so that nobody lower takes the slot that the request is waiting for.
func (p *pass) book(c *cursor, e *entry, o *order) []option {
	f := o.site.fleet
	due := f.allows(f.all.plus(o.load))
	if due && !p.spend() {
		return o.chosen
	}
	rental := Rental{For: e.Key, Gang: c.shape.nodes > 1}
	for rank, q := range o.quotes {
		if q == nil {
			continue
		}
		h := machineFor(c.shape.Shape, q, f)
		if rental.Gang {
			h.Gang = e.Key
		}
		view := &hostView{Host: h, planned: true}
		p.addHost(view, f)
		found, _ := seatOn(c.shape.Shape, c.shape.GroupOf(rank), view)
		o.chosen[rank] = option{seat: &found}
		quote := *q
		quote.Host = *h
		rental.Quotes = append(rental.Quotes, quote)
	}
	if due {
		p.plan.Rentals = append(p.plan.Rentals, rental)
	}
	if e.Key != (Key{}) {
		p.hold(e, o.chosen, HoldRental)
	}
	return o.chosen
}

// machineFor is the host that a quote would become if a shape rented it.
func machineFor(shape *Shape, q *Quote, f *fleetView) *Host {
	h := q.Host
	h.ID, h.Fleet, h.Status, h.Rented = "", f.Name, Booting, true
	h.OfferKey, h.IdleDuration = q.OfferKey, shape.IdleDuration
	if h.Container {
		h.Image = shape.Runtime.imageIn(&f.Fleet)
	}
	return &h
}
