package explain

import (
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
)

// estimateWork bounds an estimate, in hosts and classes looked at, so that asking why stays quick.
const estimateWork = 30_000

// estimate plays the queue forward with the real planner: every run takes all of its max_duration, one without
// it never ends, and nothing arrives or is rented. It is zero if the request does not start that way.
func estimate(p *planner.Pass, e *state.Entry) time.Time {
	bounded := func(l *placement.Lease) bool { return l.End() != placement.Never }
	if len(p.State.LeasesWhere(bounded)) == 0 && !slices.ContainsFunc(p.Plan.Leases, func(l placement.Lease) bool { return bounded(&l) }) {
		return time.Time{}
	}
	s := p.State.Clone()
	s.DropQuotes()
	s.Enqueue(e.Request)
	ids := &planner.Sequence{Last: s.LastLeaseID()}
	for now, work := p.Now, 0; now != placement.Never && work < estimateWork; work += len(s.HostEntries()) + len(s.Classes()) + 20 {
		plan := planner.Decide(s, placement.TimeOf(now), placement.Unlimited, nil)
		if slices.ContainsFunc(plan.Leases, func(l placement.Lease) bool { return l.Request.Key == e.Key }) {
			return placement.TimeOf(now)
		}
		s.Apply(plan.Decision(s, placement.TimeOf(now), ids))
		now = playOn(s, &plan, now)
	}
	return time.Time{}
}

// playOn ends the leases that a plan evicted and those that are next due, and returns when that is.
func playOn(s *state.State, plan *planner.Plan, now int64) int64 {
	next := placement.Never
	if !plan.NextCheck.IsZero() {
		next = plan.NextCheck.UnixMicro()
	}
	for _, v := range plan.Evict {
		s.RemoveLease(v.Lease, placement.TimeOf(now))
		next = now
	}
	for l := range s.EachLease {
		next = min(next, max(l.End(), now))
	}
	for _, l := range s.LeasesWhere(func(l *placement.Lease) bool { return next != placement.Never && l.End() <= next }) {
		s.RemoveLease(l.ID, placement.TimeOf(next))
	}
	return next
}
