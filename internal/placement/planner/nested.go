package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// On a shared fleet that guarantees each user some GPUs, one user's borrowing can use up their whole project's quota. The
// project's other users would then lose their guarantees. So they have a walk of their own, ahead of the other borrowers, in
// which they may also evict what their project's users have borrowed. Other projects lose nothing by that.

// withinUserQuota is borrowable, short of passing the user's own quota.
func (all Limits) withinUserQuota(owner placement.Owner, preemptible bool) int {
	gpus := all.borrowable(owner, preemptible)
	for _, limit := range all {
		if usage := limit.Usage(owner); usage.Subject == subjectUser {
			gpus = min(gpus, usage.remaining())
		}
	}
	return gpus
}

// claimInProject serves a request that passes only its project's quota, and defers any other.
func (p *Pass) claimInProject(c *Cursor, e *state.Entry) Outcome {
	if room := p.roomToBorrow(c, pastProjectQuota); room != nil {
		return p.lend(c, e, room)
	}
	if found := p.preemptionInProject(c, e); found.chosen != nil {
		return Outcome{Result: GotPreemption, Chosen: p.carryOut(e, found)}
	}
	return Outcome{Result: deferred}
}

// preemptionInProject finds room among the leases of the request's own project that are beyond their users' quotas.
func (p *Pass) preemptionInProject(c *Cursor, e *state.Entry) preemption {
	if !p.nested || c.knownToFail(stepClaim) || slices.Contains(c.Shape.nothingToClaim, c.Owner.Project) {
		return preemption{}
	}
	try := &search{Cursor: c, walk: pastProjectQuota}
	found := p.bestPreemption(try, e, func(f *FleetView) bool {
		if !f.nested || !f.lent {
			return false
		}
		// Otherwise preempt has tried more than this would.
		further := f.Limits.Remaining(c.Owner) < try.allowanceIn(f).gpus
		try.limited = try.limited || !further
		return further
	})
	if found.chosen == nil && try.limited {
		try.fail(stepClaim)
	} else if found.chosen == nil {
		c.Shape.nothingToClaim = append(c.Shape.nothingToClaim, c.Owner.Project)
	}
	return found
}

// claimAt is evictionAt for preemptionInProject.
func (p *Pass) claimAt(s *Candidate, project string, spread bool) *eviction {
	victims, ok := p.victimsAt(s, spread, func(v victim) bool { return v.Request.Project == project && p.beyondUserQuota[v.Lease] })
	return &eviction{possible: ok, victims: victims}
}
