package planner

import (
	"cmp"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// walk is one of a pass's walks over the queue. The first is for the requests that are within their quotas, which may evict
// borrowers. Those that could only borrow are deferred, and the later walks give them what is left.
type walk uint8

const (
	withinQuotas walk = iota
	// pastProjectQuota is left out unless a fleet is nested.
	pastProjectQuota
	pastAllQuotas
)

// loan is a preemptible lease of an owner who is beyond a quota that lends.
type loan struct {
	lease *placement.Lease
	gpus  int
	// borrowed means that it is one of the youngest, without which its owner would be within the quota.
	borrowed bool
}

// findBorrowers follows the survey, which has charged every lease to its limits.
func (p *Pass) findBorrowers() {
	var beyond []*quotaUse
	for l := range p.State.EachLease {
		name, gpus := p.State.TiedUp(l)
		f := p.fleet(name)
		if f != nil && l.EvictedBecause == placement.Reclaimed {
			f.lent = true
		}
		for i := 0; f != nil && !l.Evicting && gpus > 0 && i < len(f.Limits); i++ {
			q, isQuota := f.Limits[i].(*quota)
			if !isQuota || !q.lends {
				continue
			}
			use := q.useOf(l.Request.Owner())
			if use.Used <= use.Max {
				continue
			}
			if use.staying == 0 {
				beyond = append(beyond, use)
			}
			if use.staying += gpus; l.Request.Shape.Preemptible {
				use.loans, p.quotasPassed[l] = append(use.loans, loan{lease: l, gpus: gpus}), append(p.quotasPassed[l], use)
			}
		}
	}
	// What a project's users borrow is the first that the project does, so the users come first.
	for _, ofUsers := range []bool{true, false} {
		rank := func(l loan) int64 { return bit(!ofUsers && p.nested && p.beyondUserQuota[l.lease]) }
		for _, use := range beyond {
			if ofUsers == (use.Subject == subjectUser) {
				slices.SortFunc(use.loans, func(a, b loan) int { return cmp.Or(cmp.Compare(rank(b), rank(a)), compareYouth(a.lease, b.lease)) })
				p.markBorrowers(use)
			}
		}
	}
}

func (p *Pass) markBorrowers(use *quotaUse) {
	excess := use.staying - use.Max
	for i := range use.loans {
		l := &use.loans[i]
		borrowed := excess > 0 && !p.evicts(l.lease)
		if borrowed {
			excess -= l.gpus
		}
		if borrowed == l.borrowed {
			continue
		}
		l.borrowed = borrowed
		if p.borrowing[l.lease] += int(2*bit(borrowed) - 1); p.nested && use.Subject == subjectUser {
			p.beyondUserQuota[l.lease] = borrowed
		}
		for _, n := range l.lease.Nodes {
			if h := p.host(n.Host); h != nil {
				if h.touch(); borrowed {
					h.lent, h.Site.Fleet.lent = h.lent+len(n.Blocks), true
				}
			}
		}
	}
}

// Borrows reports whether a lease is beyond some quota.
func (p *Pass) Borrows(l *placement.Lease) bool { return len(p.borrowing) > 0 && p.borrowing[l] > 0 }

// updateBorrowers follows an eviction, which may bring the owner's other leases within its quota.
func (p *Pass) updateBorrowers(l *placement.Lease) {
	for _, use := range p.quotasPassed[l] {
		_, gpus := p.State.TiedUp(l)
		use.staying -= gpus
		p.markBorrowers(use)
	}
}

// roomToBorrow is findRoom past the quotas that a walk may pass, for a request that findRoom has failed.
func (p *Pass) roomToBorrow(c *Cursor, w walk) Assignment {
	as := stepBorrow
	if w == pastProjectQuota {
		as = stepBorrowForProject
	}
	if !p.lends || c.Shape.failed.steps&stepPlace != 0 || c.knownToFail(as) {
		return nil
	}
	return p.tightestRoom(&search{Cursor: c, walk: w}, as)
}

// borrow defers a request that could borrow in the first walk, and gives it its lease in a later one.
func (p *Pass) borrow(c *Cursor, e *state.Entry) Outcome {
	switch {
	case p.walk == pastProjectQuota:
		return p.claimInProject(c, e)
	case p.walk == withinQuotas && p.couldBorrow(c, e):
		return Outcome{Result: deferred}
	case p.walk == pastAllQuotas:
		if room := p.roomToBorrow(c, pastAllQuotas); room != nil {
			return p.lend(c, e, room)
		}
	}
	return Outcome{}
}

func (p *Pass) couldBorrow(c *Cursor, e *state.Entry) bool {
	if c.Shape.couldBorrow && c.Shape.failed.steps&stepPlace == 0 {
		return true
	}
	if p.roomToBorrow(c, pastAllQuotas) != nil {
		c.Shape.couldBorrow = c.Shape.Preemptible // and so could others, which spares each of them a search
		return true
	}
	return p.preemptionInProject(c, e).chosen != nil
}

func (p *Pass) lend(c *Cursor, e *state.Entry, room Assignment) Outcome {
	if p.spend(1) {
		p.lease(e, room)
		p.Plan.More = p.Plan.More || !c.Shape.Preemptible // it has made borrowers, whom others may be able to evict
	}
	return Outcome{Result: GotLease, Chosen: room, Borrowed: c.Shape.Preemptible}
}
