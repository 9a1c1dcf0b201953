package placement

import (
	"slices"
	"time"
)

// estimateWork bounds an estimate, in hosts and classes looked at, so that asking why stays quick.
const estimateWork = 30_000

// estimate plays the queue forward with the real planner: every run takes all of its max_duration, one without
// it never ends, and nothing arrives or is rented. It is zero if the request does not start that way.
func (p *pass) estimate(e *entry) time.Time {
	bounded := func(l *Lease) bool { return l.end() != never }
	if !slices.ContainsFunc(p.state.leases, bounded) && !slices.ContainsFunc(p.plan.Leases, func(l Lease) bool { return bounded(&l) }) {
		return time.Time{}
	}
	s := p.state.Clone()
	s.DropQuotes()
	s.Enqueue(e.Request)
	nextID := int64(1)
	if n := len(s.leases); n > 0 {
		nextID = s.leases[n-1].ID + 1
	}
	for now, work := p.now, 0; now != never && work < estimateWork; work += len(s.hosts) + len(s.classes) + 20 {
		plan := Decide(s, timeOf(now), Unlimited)
		for _, l := range plan.Leases {
			if l.Request.Key == e.Key {
				return timeOf(now)
			}
			l.ID, nextID = nextID, nextID+1
			s.AddLease(l)
		}
		now = s.playOn(&plan, now)
	}
	return time.Time{}
}

// playOn carries out the rest of a plan, ends the leases that are next due, and returns when that is.
func (s *State) playOn(plan *Plan, now int64) int64 {
	for _, d := range plan.Denied {
		s.Dequeue(d.Request.Key)
	}
	next := never
	if !plan.NextCheck.IsZero() {
		next = plan.NextCheck.UnixMicro()
	}
	for _, v := range plan.Evict {
		s.RemoveLease(v.Lease, timeOf(now))
		next = now
	}
	for _, l := range s.leases {
		next = min(next, max(l.end(), now))
	}
	for _, l := range slices.Clone(s.leases) {
		if next != never && l.end() <= next {
			s.RemoveLease(l.ID, timeOf(next))
		}
	}
	return next
}

// Clone is a copy that can be changed without affecting the original.
func (s *State) Clone() *State {
	out := &State{hostsAside: slices.Clone(s.hostsAside), offersAside: slices.Clone(s.offersAside), rentingAside: slices.Clone(s.rentingAside)}
	out.init()
	for _, h := range s.hosts {
		e := &hostEntry{Host: h.Host, size: h.size}
		out.hosts, out.hostByID[h.ID], out.size = append(out.hosts, e), e, out.size+h.size
	}
	for i, f := range s.fleets {
		out.PutFleet(f.Fleet)
		out.fleets[i].Filled = f.Filled
	}
	for _, l := range s.leases {
		out.AddLease(*l)
	}
	for _, c := range s.classes {
		for _, e := range c.entries {
			out.Enqueue(e.Request)
		}
	}
	for _, p := range s.promises {
		out.putPromise(p)
	}
	for _, e := range s.shapes {
		if e.quotes != nil {
			out.SetQuotes(e.key, e.quotes.Quotes, e.quotes.At)
		}
	}
	return out
}
