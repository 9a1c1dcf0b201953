package planner

import "github.com/berth-run/berth/internal/placement"

// userCap is max_gpus_per_user.
type userCap struct {
	max  int
	used map[string]int
}

func userCapOf(f *placement.Fleet) Limit {
	if f.MaxGPUsPerUser <= 0 {
		return nil
	}
	return &userCap{max: f.MaxGPUsPerUser, used: map[string]int{}}
}

func (c *userCap) Usage(owner placement.Owner) Usage {
	return Usage{Key: "max_gpus_per_user", Subject: "user", Max: c.max, Used: c.used[owner.User]}
}

func (c *userCap) Charge(owner placement.Owner, gpus int) { c.used[owner.User] += gpus }

func (c *userCap) Shared(a, b placement.Owner) bool { return a.User == b.User }
