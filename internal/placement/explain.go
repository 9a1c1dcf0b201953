package placement

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Why explains what a request is waiting for. Its texts name hosts and fleets, but no run.
type Why struct {
	Code Code
	// Message says what is in the way and what to change.
	Message string
	// Position counts from 1.
	Position int
	// Blocking are the runs that have or hold what it needs, nearest first, at most MaxBlocking of them.
	Blocking []Key
	// Hosts says why each host was passed over, nearest first.
	Hosts []HostReason
	// Nodes is where it goes, by rank, for CodeStarting.
	Nodes []Node
	// EstimatedStart is zero unless max_durations allow an estimate.
	EstimatedStart time.Time
	// RentAt is when it may rent, if rent_after is what keeps it from that.
	RentAt time.Time
	// RentPrice is the dollars an hour that starting now would cost, where RentAt is set and quotes are known.
	RentPrice float64
	// WantQuotes is set if the answer would be better with quotes. Fetch them and ask again.
	WantQuotes *QuoteWant
}

// MaxBlocking bounds Why.Blocking.
const MaxBlocking = 50

// HostReason says why one host was passed over.
type HostReason struct {
	// Host is the ID.
	Host, Name string
	Reason     string
}

// Preview says why a request waits, or would if it joined the queue. Quotes, unless nil, stand for those of its
// shape, so an empty list means that there are no offers.
func Preview(s *State, r Request, quotes []Quote, now time.Time) Why {
	if _, queued := s.Request(r.Key); queued && s.waiting[r.Key].Request != r {
		s = s.Clone()
		s.Dequeue(r.Key)
	}
	p := newPass(s, now, Unlimited)
	e := newEntry(r)
	c := p.cursorFor(e, quotes)
	p.walk(e)
	out := p.serve(c, e)

	why := Why{Position: s.position(e)}
	if out.result == gotNothing || out.result == gotReservation {
		p.explainWait(c, e, &out, &why)
	}
	if why.Code == "" {
		why.Code, why.Message = out.describe()
	}
	switch out.result {
	case gotLease:
		why.Nodes, why.EstimatedStart = p.plan.Leases[len(p.plan.Leases)-1].Nodes, now
	case gotPreemption:
		why.Blocking = p.leaving(out.chosen)
	}
	return why
}

// cursorFor is a cursor for an entry alone, which shares what the pass learns about its shape.
func (p *pass) cursorFor(e *entry, quotes []Quote) *cursor {
	key := e.Shape.Key()
	c := &cursor{own: e.Key, class: &class{classKey: classKey{shape: key, user: e.User, wait: e.Wait}}}
	if i := slices.IndexFunc(p.shapes, func(v *shapeView) bool { return v.key == key }); i >= 0 {
		c.shape = p.shapes[i]
	} else {
		c.shape = p.viewOf(&shapeEntry{Shape: e.Shape, key: key})
	}
	if quotes != nil {
		c.shape.shapeEntry = &shapeEntry{Shape: c.shape.Shape, key: key, quotes: &quoteList{At: timeOf(p.now), Quotes: quotes}}
	}
	return c
}

func (s *State) position(e *entry) int {
	position := 1
	for _, c := range s.classes {
		ahead, _ := slices.BinarySearchFunc(c.entries, e, compareEntries)
		position += ahead
	}
	return position
}

// describe is the code and message of a request that is on its way to starting.
func (out *outcome) describe() (Code, string) {
	switch out.result {
	case gotLease:
		return CodeStarting, "It has room on " + hostNames(out.chosen) + "."
	case gotPreemption:
		return CodePreempting, "It is waiting for interrupted runs to stop on " + hostNames(out.chosen) + "."
	}
	if slices.ContainsFunc(out.chosen, func(o option) bool { return o.isEmpty() || o.host.planned }) {
		if len(out.chosen) == 1 {
			return CodeProvisioning, "It needs a new machine, which Berth rents for it."
		}
		return CodeProvisioning, "It needs new machines, which Berth rents for it all together."
	}
	booting := slices.DeleteFunc(slices.Clone(out.chosen), func(o option) bool { return !o.host.booting })
	return CodeProvisioning, "It is waiting for " + hostNames(booting) + " to boot."
}

func hostNames(chosen []option) string {
	const shown = 4
	var names []string
	for _, o := range chosen[:min(len(chosen), shown)] {
		names = append(names, cmp.Or(o.host.Name, "a machine"))
	}
	if len(chosen) > shown {
		return strings.Join(names, ", ") + " and " + count(len(chosen)-shown, "other")
	}
	return strings.Join(names, ", ")
}

func (p *pass) explainWait(c *cursor, e *entry, out *outcome, why *Why) {
	// What earlier requests of the shape learned may be out of date at this one's place in the queue.
	c.shape.prospects, c.verdicts = nil, nil
	p.liftReservation(c, out)
	v := p.diagnose(c, out.renting)
	why.Code = v.code
	why.Hosts, why.Blocking = p.passedOver(c, v.code)

	hint := ""
	if out.result == gotReservation {
		v.advice = p.rentalVerdict(c.shape, out.renting).summary
		hint = out.describeReservation()
	} else if v.code == CodeBusy || v.code == CodeFragmented {
		hint = p.reserveHint(c, e)
	}
	why.Message = sentences(v.summary, hint, v.advice, p.priceOfNow(c, e, out.renting, why))
	if out.renting == rentQuoting && !c.shape.hasQuotes(p.now) {
		why.WantQuotes = c.shape.want()
	}
	if v.code != CodeNeverFits && e.Wait {
		why.EstimatedStart = p.estimate(e)
	}
	if why.EstimatedStart.IsZero() && out.result == gotReservation {
		why.EstimatedStart = timeOf(out.start)
	}
	if out.renting == rentAtLimit {
		// Giving back an idle machine may yet make room.
		p.stuck = p.stuck[:len(p.stuck)-1]
		p.replaceIdle()
		if p.replaceFor(c, e) {
			why.Code, why.Message = CodeProvisioning, replacingText
		}
	}
}

const replacingText = "Berth is giving back an idle machine to rent one that suits it."

// liftReservation takes a request's own reservation out of its user's count, so that it is not blamed for it.
func (p *pass) liftReservation(c *cursor, out *outcome) {
	if out.result == gotReservation {
		out.chosen[0].host.site.fleet.charge(c.user, -gpusOf(out.chosen))
	}
}

func (out *outcome) describeReservation() string {
	return "It has reserved " + hostNames(out.chosen) + ", and starts when the runs there end."
}

// priceOfNow says what it would cost not to wait out rent_after.
func (p *pass) priceOfNow(c *cursor, e *entry, renting renting, why *Why) string {
	if renting != rentTooSoon {
		return ""
	}
	why.RentAt = timeOf(after(e.queued, c.shape.RentAfter))
	left := "That is " + duration(why.RentAt.Sub(timeOf(p.now))) + " from now."
	if !c.shape.hasQuotes(p.now) {
		why.WantQuotes = c.shape.want()
		return left
	}
	o, _ := p.findOrder(c)
	if o == nil {
		return left + " Nothing could be rented for it at the moment."
	}
	why.RentPrice = o.load.spend
	return left + " Starting now would cost " + dollars(why.RentPrice) + " an hour: submit it without rent_after to do so."
}

// reserveHint tells a run that smaller ones keep overtaking about reserve_after.
func (p *pass) reserveHint(c *cursor, e *entry) string {
	for _, f := range c.shape.fleets {
		if f.ReserveAfter > 0 {
			if wait := after(e.queued, f.ReserveAfter) - p.now; wait > 0 && c.mayReserveIn(f) {
				return "In " + duration(time.Duration(wait)*time.Microsecond) + " it may reserve hosts in fleet " + f.Name + " (reserve_after)."
			}
			continue
		}
		if n := overtakers(c.shape, e, f); n > 0 {
			return "It has been overtaken by " + count(n, "smaller run") + " that came later or rank lower. Set reserve_after on fleet " +
				f.Name + " to have hosts kept for a run that has waited that long."
		}
	}
	return ""
}

// overtakers counts the running leases that rank below an entry, yet began while it waited on hosts that suit it.
func overtakers(v *shapeView, e *entry, f *fleetView) int {
	seen := map[*Lease]bool{}
	for _, s := range f.sites {
		for _, seats := range v.seats(s) {
			for i := range seats {
				for _, t := range seats[i].host.tenants {
					if l := t.lease; l.Since.UnixMicro() >= e.queued && compareEntries(e, newEntry(l.Request)) < 0 {
						seen[l] = true
					}
				}
			}
		}
	}
	return len(seen)
}
