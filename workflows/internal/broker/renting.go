package broker

import (
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
)

const (
	// offerRest is how long an offer that could not be had is set aside.
	offerRest = 3 * time.Minute

	firstGangRest = time.Minute
	lastGangRest  = 30 * time.Minute
)

// rent orders the machines of a rental.
func (b *broker) rent(rental placement.Rental) {
	for _, quote := range rental.Quotes {
		order := wire.Rental{Quote: quote, RunID: rental.For.Run}
		if request, waiting := b.State.Request(rental.For); waiting {
			order.Runtime = request.Shape.Runtime
		}
		b.Outbox = append(b.Outbox, wire.Action{Rent: &order})
	}
}

// noteFilled tells SQL of each fleet that has reached its target, so that a successor does not rent up to it again.
func (b *broker) noteFilled() {
	var filled []wire.FilledFleet
	for _, fleet := range b.State.FleetEntries() {
		if !fleet.Filled || fleet.Cloud.Target <= 0 {
			continue
		}
		noted := wire.FilledFleet{Name: fleet.Name, Version: fleet.Version}
		if filled = append(filled, noted); !slices.Contains(b.Filled, noted) {
			b.Outbox = append(b.Outbox, wire.Action{Filled: &noted})
		}
	}
	b.Filled = filled
}

func (b *broker) setOfferAside(key string) {
	b.State.SetOfferAside(key, b.Now().Add(offerRest), b.Now())
	b.State.DropQuotes()
	b.abandonSearch()
}

// rentalFailed sets an offer aside, so that the next pass gives the next one to the head of the queue.
// A gang gives its other machines back, and rests before it rents again.
func (b *broker) rentalFailed(host placement.Host, avoid string) {
	now := b.Now()
	b.setOfferAside(avoid)
	if host.Gang == (placement.Key{}) {
		return
	}
	name := host.Gang.String()
	if resting := name + "/until"; now.UnixMicro() >= b.Shortfalls.get(resting) { // several machines of one rental count once
		shortfalls := b.Shortfalls.get(name)
		until := now.Add(min(firstGangRest<<min(shortfalls, 8), lastGangRest))
		b.Shortfalls.put(name, shortfalls+1)
		b.Shortfalls.put(resting, until.UnixMicro())
		b.State.SetRentingAside(host.Gang, until, now)
	}
}
