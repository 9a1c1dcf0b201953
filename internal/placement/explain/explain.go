// Package explain says in words why a request waits, by running a pass of the planner up to it.
package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
)

// Why explains what a request is waiting for. Its texts name hosts and fleets, but no run.
type Why struct {
	Code planner.Code
	// Message says what is in the way and what to change.
	Message string
	// Failure is set if the request would be denied, and says how to have it wait if that would help.
	Failure string
	// Position counts from 1.
	Position int
	// Blocking are the runs that have or hold what it needs, nearest first, at most maxBlocking of them.
	Blocking []placement.Key
	// Hosts says why each host was passed over, nearest first.
	Hosts []HostReason
	// Nodes is where it goes, by rank, for CodeStarting.
	Nodes []placement.Node
	// EstimatedStart is zero unless max_durations allow an estimate.
	EstimatedStart time.Time
	// RentAt is when it may rent, if rent_after is what keeps it from that.
	RentAt time.Time
	// RentPrice is the dollars an hour that starting now would cost, where RentAt is set and quotes are known.
	RentPrice float64
	// WantQuotes is set if the answer would be better with quotes. Fetch them and ask again.
	WantQuotes *planner.QuoteWant
}

// maxBlocking bounds Why.Blocking.
const maxBlocking = 50

// HostReason says why one host was passed over.
type HostReason struct {
	// Host is the ID.
	Host, Name string
	Reason     string
}

// Preview says why a request waits, or would if it joined the queue. Quotes, unless nil, stand for those of its
// shape, so an empty list means that there are no offers.
func Preview(s *state.State, r placement.Request, quotes []placement.Quote, now time.Time) Why {
	if queued, waiting := s.Request(r.Key); queued != r && (waiting || planner.Reorders(s)) {
		s = s.Clone()
		s.Enqueue(r)
		r, _ = s.Request(r.Key)
	}
	p := planner.NewPass(s, now, placement.Unlimited, nil)
	e := state.NewEntry(r)
	c := p.CursorFor(e, quotes)
	out := p.Walk(c)

	why := Why{Position: position(s, e, now)}
	if out.Result == planner.GotNothing || out.Result == planner.GotReservation {
		explainWait(p, c, e, &out, &why)
	}
	if why.Code == "" {
		why.Code, why.Message = describeOutcome(e, &out)
	}
	switch out.Result {
	case planner.GotLease:
		why.Nodes, why.EstimatedStart = p.Plan.Leases[len(p.Plan.Leases)-1].Nodes, now
	case planner.GotPreemption:
		why.Blocking = leaving(p, out.Chosen)
	}
	return why
}

// describeOutcome is the code and message of a request that is on its way to starting, or that only its own sweep holds back.
func describeOutcome(e *state.Entry, out *planner.Outcome) (planner.Code, string) {
	switch out.Result {
	case planner.AtMaxRunning:
		return planner.CodeMaxRunning, "The sweep runs at most " + phrase.Count(e.Sweep.MaxRunning, "point") + " at once (max_running), and the next starts when one ends."
	case planner.GotLease:
		if out.Borrowed {
			return planner.CodeStarting, "It can borrow room on " + hostNames(out.Chosen) + ", until a run within its quota needs it."
		}
		return planner.CodeStarting, "It has room on " + hostNames(out.Chosen) + "."
	case planner.GotPreemption:
		return planner.CodePreempting, "It is waiting for interrupted runs to stop on " + hostNames(out.Chosen) + "."
	}
	if slices.ContainsFunc(out.Chosen, func(o *planner.Candidate) bool { return o == nil || o.Host.Planned }) {
		if len(out.Chosen) == 1 {
			return planner.CodeProvisioning, "It needs a new machine, which Berth rents for it."
		}
		return planner.CodeProvisioning, "It needs new machines, which Berth rents for it all together."
	}
	booting := slices.DeleteFunc(slices.Clone(out.Chosen), func(o *planner.Candidate) bool { return !o.Host.Booting })
	return planner.CodeProvisioning, "It is waiting for " + hostNames(booting) + " to boot."
}

func hostNames(chosen planner.Assignment) string {
	const shown = 4
	var names []string
	for _, o := range chosen[:min(len(chosen), shown)] {
		names = append(names, cmp.Or(o.Host.Name, "a machine"))
	}
	if len(chosen) > shown {
		return strings.Join(names, ", ") + " and " + phrase.Count(len(chosen)-shown, "other")
	}
	return strings.Join(names, ", ")
}

func explainWait(p *planner.Pass, c *planner.Cursor, e *state.Entry, out *planner.Outcome, why *Why) {
	liftReservation(p, e, out)
	d := p.DiagnoseAfresh(c, out.RentBarrier)
	v := verdictOf(p, c, d)
	why.Code = d.Code
	why.Hosts, why.Blocking = rejectedHosts(p, c, e, d.Code)

	hint := ""
	if out.Result == planner.GotReservation {
		v.advice = rentalVerdict(c.Shape, out.RentBarrier).summary
		hint = describeReservation(out)
	} else if d.Code == planner.CodeBusy || d.Code == planner.CodeFragmented {
		hint = reserveHint(p, c, e)
	}
	why.Message = sentences(v.summary, hint, describeTurn(p, e, d.Code), v.advice, priceOfNow(p, c, e, out.RentBarrier, why), describeImage(c.Shape))
	if out.RentBarrier == planner.RentQuoting && !c.Shape.HasQuotes(p.Now) {
		why.WantQuotes = c.Shape.Want()
	}
	if d.Code != planner.CodeNeverFits && e.Wait {
		why.EstimatedStart = estimate(p, e)
	}
	if why.EstimatedStart.IsZero() && out.Result == planner.GotReservation {
		why.EstimatedStart = placement.TimeOf(out.Start)
	}
	switch {
	case out.RentBarrier == planner.RentAtLimit && p.WouldReplace(c, e):
		why.Code, why.Message = planner.CodeProvisioning, "Berth is giving back an idle machine to rent one that suits it."
	case slices.ContainsFunc(p.Plan.Denied, func(denied planner.Denied) bool { return denied.Request.Key == e.Key }):
		if why.Failure = "It would fail at once."; waitingHelps(c, d) {
			why.Failure = sentences(why.Failure, howToWait)
		}
	}
}

// liftReservation takes a request's own reservation out of its owner's limits, so that it is not blamed for it.
func liftReservation(p *planner.Pass, e *state.Entry, out *planner.Outcome) {
	if out.Result == planner.GotReservation {
		out.Chosen[0].Host.Site.Fleet.Limits.Charge(&e.Request, -out.Chosen.TiedUp())
		p.ReturnDisks(e, out.Chosen)
	}
}

func describeReservation(out *planner.Outcome) string {
	return "It has reserved " + hostNames(out.Chosen) + ", and starts when the runs there end."
}

// priceOfNow says what it would cost not to wait out rent_after.
func priceOfNow(p *planner.Pass, c *planner.Cursor, e *state.Entry, renting planner.RentBarrier, why *Why) string {
	if renting != planner.RentTooSoon {
		return ""
	}
	why.RentAt = placement.TimeOf(placement.After(e.QueuedAt, c.Shape.RentAfter))
	left := "That is " + phrase.Duration(why.RentAt.Sub(placement.TimeOf(p.Now))) + " from now."
	if !c.Shape.HasQuotes(p.Now) {
		why.WantQuotes = c.Shape.Want()
		return left
	}
	price, found := p.PriceToRent(c)
	if !found {
		return left + " Nothing could be rented for it at the moment."
	}
	why.RentPrice = price
	return left + " Starting now would cost " + phrase.Dollars(why.RentPrice) + " an hour: submit it without rent_after to do so."
}

// reserveHint tells a run that smaller ones keep overtaking about reserve_after.
func reserveHint(p *planner.Pass, c *planner.Cursor, e *state.Entry) string {
	for _, f := range c.Shape.AllowedFleets {
		if f.ReserveAfter > 0 {
			if wait := placement.After(e.QueuedAt, f.ReserveAfter) - p.Now; wait > 0 && c.MayReserveIn(f) {
				return "In " + phrase.Duration(time.Duration(wait)*time.Microsecond) + " it may reserve hosts in fleet " + f.Name + " (reserve_after)."
			}
			continue
		}
		if n := overtakers(c.Shape, e, f); n > 0 {
			return "It has been overtaken by " + phrase.Count(n, "smaller run") + " that came later or rank lower. Set reserve_after on fleet " +
				f.Name + " to have hosts kept for a run that has waited that long."
		}
	}
	return ""
}

// overtakers counts the running leases that rank below an entry, yet began while it waited on hosts that suit it.
func overtakers(v *planner.ShapeView, e *state.Entry, f *planner.FleetView) int {
	seen := map[*placement.Lease]bool{}
	for _, s := range f.Sites {
		for _, suitable := range v.Candidates(s) {
			for i := range suitable {
				for _, t := range suitable[i].Host.Allocations {
					if key := state.SortKeyOf(&t.Lease.Request); t.Lease.Since.UnixMicro() >= e.QueuedAt && e.SortKey.Compare(&key) < 0 {
						seen[t.Lease] = true
					}
				}
			}
		}
	}
	return len(seen)
}
