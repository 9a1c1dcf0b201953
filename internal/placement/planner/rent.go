package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/internal/placement/state"
)

// RentBarrier is why a request does not rent.
type RentBarrier uint8

// The reasons for not renting.
const (
	RentNotAllowed RentBarrier = iota
	RentOverLimit
	RentTooSoon
	RentSetAside
	RentQuoting
	RentNoOffers
	RentAtLimit
	// RentOffersTaken means that others ahead have just taken the offers that would do, and the next
	// quotes may hold more.
	RentOffersTaken
	// RentNoRoom means that the fleets are at their limits with nothing idle, so that quotes would not help.
	RentNoRoom
	// RentVolumeInUse means that wherever it could run, another has one of its disks.
	RentVolumeInUse
)

// isPending reports whether a request has reason to stay although it does not queue.
func (r RentBarrier) isPending() bool {
	return r == RentTooSoon || r == RentQuoting || r == RentOffersTaken
}

// rentOption is machines that would serve a request together with some that its fleet has.
type rentOption struct {
	site *Site
	// chosen has nil for each rank that needs a new machine, and quotes has these machines.
	chosen Assignment
	quotes []*placement.Quote
	load   load
}

// rent counts on machines that are booting, or else asks for new ones, and holds the request's part of them.
// A request that may not rent yet counts on none: it would push those behind it to rent again.
func (p *Pass) rent(c *Cursor, e *state.Entry) (Assignment, RentBarrier) {
	if why, found := p.barredFromRenting(c, e); found {
		return nil, why
	}
	if chosen := p.findComing(c); chosen != nil {
		p.hold(e, chosen, HoldRental)
		return chosen, 0
	}
	if c.knownToFail(stepRent) {
		if c.failed.steps&stepRent != 0 {
			return nil, c.failed.rentBarrier
		}
		return nil, c.Shape.failed.rentBarrier
	}
	try := &search{Cursor: c}
	o, why := p.findRentOption(try)
	if o == nil {
		try.fail(stepRent)
		try.failures().rentBarrier = why
		return nil, why
	}
	return p.book(c, e, o), 0
}

func (p *Pass) barredFromRenting(c *Cursor, e *state.Entry) (RentBarrier, bool) {
	if len(c.Shape.RentIn) == 0 {
		return RentNotAllowed, true
	}
	if until, aside := p.State.RentingAside(e.Key, p.Now); aside {
		p.checkAt(until)
		return RentSetAside, true
	}
	return RentTooSoon, c.Shape.RentAfter > 0 && placement.After(e.QueuedAt, c.Shape.RentAfter) > p.Now
}

// findRentOption takes the first quote that fits its fleet's limits, or else the first that will once the machines
// that are being given back are gone.
func (p *Pass) findRentOption(c *search) (*rentOption, RentBarrier) {
	fleets := slices.DeleteFunc(slices.Clone(c.Shape.RentIn), func(f *FleetView) bool { return !c.withinLimits(f) })
	if len(fleets) == 0 {
		return nil, RentOverLimit
	}
	if !slices.ContainsFunc(fleets, (*FleetView).couldMakeRoom) {
		return nil, RentNoRoom
	}
	if !p.wantQuotes(c.Shape) {
		for _, f := range fleets {
			f.awaited += c.Shape.NodeCount * c.Shape.waiting
		}
		return nil, RentQuoting
	}
	var later *rentOption
	why := RentNoOffers
	for o := range p.rentOptions(c, &why) {
		switch f := o.site.Fleet; {
		case f.contested(o.load):
			return nil, RentQuoting
		case f.allows(f.Rented.plus(o.load)):
			return o, 0
		case later == nil && f.allows(f.staying().plus(o.load)):
			later = o
		default:
			why = RentAtLimit
		}
	}
	return later, why
}

// PriceToRent is the dollars an hour of the machines that the cursor's request would rent now, if there are any.
func (p *Pass) PriceToRent(c *Cursor) (float64, bool) {
	if o, _ := p.findRentOption(&search{Cursor: c}); o != nil {
		return o.load.Spend, true
	}
	return 0, false
}

func (f *FleetView) allows(l load) bool {
	return l.Machines <= f.Cloud.Max && (f.Cloud.MaxHourlySpend <= 0 || l.Spend <= f.Cloud.MaxHourlySpend+fit.Slack)
}

// contested reports whether renting could take a slot from someone ahead whose quotes have yet to come.
func (f *FleetView) contested(l load) bool {
	return f.awaited > 0 && (f.Cloud.MaxHourlySpend > 0 || f.Rented.Machines+f.awaited+l.Machines > f.Cloud.Max)
}

func (f *FleetView) couldMakeRoom() bool {
	return f.staying().Machines < f.Cloud.Max || len(f.spareMachines()) > 0
}

// book holds an option's machines for a request, and rents them if the fleet's limits allow that yet. If not they
// still count against the limits, so that nobody lower takes the slot that the request is waiting for.
func (p *Pass) book(c *Cursor, e *state.Entry, o *rentOption) Assignment {
	f := o.site.Fleet
	due := f.allows(f.Rented.plus(o.load))
	if due && !p.spend(o.load.Machines) {
		return o.chosen
	}
	rental := placement.Rental{For: e.Key, Gang: c.Shape.NodeCount > 1}
	for rank, q := range o.quotes {
		if q == nil {
			continue
		}
		h := machineFor(c.Shape.Shape, q, f)
		if rental.Gang {
			h.Gang = e.Key
		}
		view := &HostView{Host: h, Planned: true}
		p.addHost(view, f)
		found, _ := CandidateOn(c.Shape.Shape, c.Shape.GroupOf(rank), view)
		o.chosen[rank] = &found
		quote := *q
		quote.Host = *h
		rental.Quotes = append(rental.Quotes, quote)
	}
	if due {
		p.Plan.Rentals = append(p.Plan.Rentals, rental)
	}
	if e.Key != (placement.Key{}) {
		p.hold(e, o.chosen, HoldRental)
	}
	return o.chosen
}

// machineFor is the host that a quote would become if a shape rented it.
func machineFor(shape *placement.Shape, q *placement.Quote, f *FleetView) *placement.Host {
	h := q.Host
	h.ID, h.Fleet, h.Status, h.Rented = "", f.Name, placement.Booting, true
	h.OfferKey, h.IdleDuration = q.OfferKey, shape.IdleDuration
	if h.Container {
		h.Image = launch.ImageIn(&shape.Runtime, &f.Fleet)
	}
	if site := shape.VolumesAt(h.Location()); site != nil {
		h.Volume = site.Network
	}
	return &h
}
