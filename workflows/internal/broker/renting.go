package broker

import (
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

const (
	firstRequote = 15 * time.Second
	lastRequote  = 2 * time.Minute
	// maxQuoted is how many shapes, from the head of the queue, have their offers kept.
	maxQuoted = 40
	// offerRest is how long an offer that could not be had is set aside.
	offerRest = 3 * time.Minute
	// A search that finds nothing while a backend is failing is repeated maxDoubts times, doubtPause apart,
	// before it is believed. The pause outlasts the market's memory of a failure.
	maxDoubts  = 3
	doubtPause = 6 * time.Second

	firstGangRest = time.Minute
	lastGangRest  = 30 * time.Minute
)

// quoting is the broker's look at the clouds, which cannot signal.
type quoting struct {
	wants []placement.QuoteWant
	// due is the next look, and pause the time before the one after.
	due   time.Time
	pause time.Duration
	// abandon is set while a search runs.
	abandon func()
	// doubts are by shape, and recheck is when the searches that are not believed yet are repeated.
	doubts  map[string]doubt
	recheck time.Time
}

// doubt is a streak of searches that found nothing while a backend failed.
type doubt struct {
	searches int
	missing  string
	// open is set until the last of them is believed.
	open bool
}

// next is when the clouds need another look, or zero.
func (q *quoting) next() time.Time {
	if q.abandon == nil && !q.recheck.IsZero() && q.recheck.Before(q.due) {
		return q.recheck
	}
	return q.due
}

// believe reports whether a search's result is to be acted on.
func (q *quoting) believe(shape string, quoted wire.Quoted, now time.Time) bool {
	if quoted.Missing == "" {
		delete(q.doubts, shape)
		return true
	}
	d := doubt{searches: q.doubts[shape].searches + 1, missing: quoted.Missing}
	if d.open = quoted.Unsure && d.searches <= maxDoubts; d.open && q.recheck.IsZero() {
		q.recheck = now.Add(doubtPause)
	}
	q.doubts[shape] = d
	return !d.open
}

func (q *quoting) doubtAbout(shape *placement.Shape) (d doubt, doubted bool) {
	if len(q.doubts) > 0 { // a shape's key takes time to work out
		d, doubted = q.doubts[shape.Key()]
	}
	return d, doubted
}

// explain adds to a denial the backends whose offers could not be had.
func (q *quoting) explain(denial placement.Denial) string {
	if d, doubted := q.doubtAbout(denial.Request.Shape); doubted {
		return denial.Message + " Some offers are missing: " + d.missing + "."
	}
	return denial.Message
}

// outdate drops a search whose question has changed.
func (q *quoting) outdate() {
	if q.abandon != nil {
		q.abandon()
		q.abandon = nil
	}
}

// refreshQuotes searches at once for shapes that have no quotes, and for all that want them when the timer is due.
func (b *broker) refreshQuotes() {
	q := &b.quotes
	wants := q.wants[:min(len(q.wants), maxQuoted)]
	if len(wants) == 0 {
		q.due, q.pause, q.recheck = time.Time{}, 0, time.Time{}
		clear(q.doubts)
		return
	}
	due := !q.due.IsZero() && !b.Now().Before(q.due)
	if q.due.IsZero() || due {
		q.pause = min(max(2*q.pause, firstRequote), lastRequote)
		q.due = b.Now().Add(q.pause)
	}
	if q.abandon != nil {
		return
	}
	if !b.Now().Before(q.recheck) {
		q.recheck = time.Time{}
	}
	search, doubts := wire.OfferSearch{Project: b.project}, map[string]doubt{}
	for _, want := range wants {
		d, doubted := q.doubtAbout(want.Shape)
		if doubted {
			doubts[want.Shape.Key()] = d
		}
		if due || d.open && q.recheck.IsZero() || !d.open && want.Missing {
			search.Wants = append(search.Wants, wire.OfferWant{Shape: want.Shape, Fleets: want.Fleets})
		}
	}
	if q.doubts = doubts; len(search.Wants) > 0 {
		b.search(search)
	}
}

func (b *broker) search(search wire.OfferSearch) {
	q := &b.quotes
	search.Fleets, search.Avoid = b.Plan.Fleets(), b.Plan.OffersAside(b.Now())
	summary := "shapes: " + strconv.Itoa(len(search.Wants))
	q.abandon = call.Start(b.Loop, call.Brief(summary), wire.FindOffers, search, func(found []wire.Quoted, err error) {
		q.abandon, b.stale = nil, true
		if err != nil {
			b.failure = err
		}
		for i, quoted := range found {
			if shape := search.Wants[i].Shape.Key(); q.believe(shape, quoted, b.Now()) {
				b.Plan.SetQuotes(shape, quoted.Quotes, b.Now())
			}
		}
	})
}

// rent counts a rental's machines as booting, and orders them.
func (b *broker) rent(rental placement.Rental) {
	for _, quote := range rental.Quotes {
		order := wire.Rental{Quote: quote, RunID: rental.For.Run}
		host := &order.Host
		host.ID, host.Index = b.newHostID(), b.freeIndex(host.Fleet)
		host.Name = host.Fleet + "-" + strconv.Itoa(host.Index)
		b.Plan.PutHost(*host, b.Now())
		if request, waiting := b.Plan.Request(rental.For); waiting {
			order.Runtime = request.Shape.Runtime
		}
		b.Outbox = append(b.Outbox, wire.Action{Rent: &order})
	}
}

// unordered counts the rentals that have yet to be dispatched.
func (b *broker) unordered() int {
	count := 0
	for _, action := range b.Outbox {
		if action.Rent != nil {
			count++
		}
	}
	return count
}

// newHostID mixes in the project, since the brokers of two may read the same time.
func (b *broker) newHostID() string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(b.project)) // never fails
	return strconv.FormatUint(uint64(hash.Sum32()>>20|0x1000), 16) + strconv.FormatInt(b.newID(), 16)
}

func (b *broker) freeIndex(fleet string) int {
	hosts := b.Plan.Hosts()
	for index := 0; ; index++ {
		if !slices.ContainsFunc(hosts, func(h placement.Host) bool { return h.Fleet == fleet && h.Index == index }) {
			return index
		}
	}
}

func (b *broker) retire(retirement placement.Retirement) {
	if host, known := b.Plan.Host(retirement.Host); known {
		host.Status = placement.Retiring
		b.Plan.PutHost(host, b.Now())
		b.Outbox = append(b.Outbox, wire.Action{Retire: &wire.Retirement{InstanceID: host.ID, Reason: retirement.Reason}})
	}
}

// rentalFailed sets an offer aside, so that the next pass gives the next one to the head of the queue.
// A gang gives its other machines back, and rests before it rents again.
func (b *broker) rentalFailed(host placement.Host, avoid string) {
	now := b.Now()
	b.Plan.SetOfferAside(avoid, now.Add(offerRest), now)
	b.Plan.DropQuotes()
	b.quotes.outdate()
	if host.Gang == (placement.Key{}) {
		return
	}
	name := keyName(host.Gang)
	if resting := name + "/until"; now.UnixMicro() >= b.Shortfalls.get(resting) { // several machines of one rental count once
		shortfalls := b.Shortfalls.get(name)
		until := now.Add(min(firstGangRest<<min(shortfalls, 8), lastGangRest))
		b.Shortfalls.put(name, shortfalls+1)
		b.Shortfalls.put(resting, until.UnixMicro())
		b.Plan.SetRentingAside(host.Gang, until, now)
	}
}
