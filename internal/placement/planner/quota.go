package planner

import "github.com/berth-run/berth/internal/placement"

// quota gives each user of a fleet, or each project of a pool, a number of GPUs.
type quota struct {
	perUser bool
	lends   bool
	// most is each one's number, which may be Unlimited.
	most func(name string) int
	uses map[string]*quotaUse
}

const subjectUser = "user"

// quotaUse is how one user or project stands.
type quotaUse struct {
	Usage
	// staying is what it has, less the leases that are being evicted, and loans are its preemptible leases. Both are
	// worked out only for one that is beyond a quota that lends.
	staying int
	loans   []loan
}

// userQuota is max_gpus_per_user.
func (p *Pass) userQuota(f *placement.Fleet) Limit {
	if f.MaxGPUsPerUser <= 0 {
		return nil
	}
	p.lends = p.lends || f.Borrowing
	return &quota{perUser: true, lends: f.Borrowing, most: func(string) int { return f.MaxGPUsPerUser }, uses: map[string]*quotaUse{}}
}

// projectQuota is the projects' gpus, which is one limit over all of a pool's shared fleets.
func (p *Pass) projectQuota(f *placement.Fleet) Limit {
	sharing := p.State.Sharing()
	if !sharing.Shares(f.Name) {
		return nil
	}
	if p.poolQuota == nil {
		p.lends, p.poolQuota = true, &quota{lends: true, uses: map[string]*quotaUse{}, most: func(project string) int {
			if rules := sharing.Project(project); rules != nil && rules.GPUs != nil {
				return *rules.GPUs
			}
			return placement.Unlimited
		}}
	}
	return p.poolQuota
}

func (q *quota) nameOf(owner placement.Owner) string {
	if q.perUser {
		return owner.User
	}
	return owner.Project
}

func (q *quota) useOf(owner placement.Owner) *quotaUse {
	name := q.nameOf(owner)
	use := q.uses[name]
	if use == nil {
		use = &quotaUse{Usage: Usage{Key: "gpus", Subject: "project", Max: q.most(name), Lends: q.lends}}
		if q.uses[name] = use; q.perUser {
			use.Key, use.Subject = "max_gpus_per_user", subjectUser
		}
	}
	return use
}

func (q *quota) Usage(owner placement.Owner) Usage { return q.useOf(owner).Usage }

func (q *quota) Charge(r *placement.Request, gpus int) {
	use := q.useOf(r.Owner())
	if use.Used += gpus; q.lends && !r.Shape.Preemptible {
		use.Firm += gpus
	}
}

func (q *quota) Shared(a, b placement.Owner) bool { return q.nameOf(a) == q.nameOf(b) }
