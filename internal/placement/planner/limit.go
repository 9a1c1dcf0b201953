package planner

import "github.com/berth-run/berth/internal/placement"

// A Limit bounds the GPUs that some owners may tie up in one fleet or several. Each pass makes its own, and counts on it.
type Limit interface {
	// Usage says how an owner stands.
	Usage(placement.Owner) Usage
	// Charge counts GPUs that a request has, or that are held for it.
	Charge(r *placement.Request, gpus int)
	// Shared reports whether two owners draw on the same GPUs.
	Shared(a, b placement.Owner) bool
}

// limitRules has a function for each kind of limit, which returns nil for a fleet that it does not apply to.
// Of two that are as tight, the earlier is the one that a run is told of.
var limitRules = []func(*Pass, *placement.Fleet) Limit{(*Pass).budgetLimit, (*Pass).projectQuota, (*Pass).userQuota}

// Usage is how much of a limit is taken.
type Usage struct {
	// Key is the one that sets the limit, and Subject what it is counted for, such as "user".
	Key, Subject string
	// Max is Unlimited for an owner whom it does not bind, and barred for one who may have nothing at all.
	Max, Used int
	// Lends means that a preemptible run may pass it. Firm is the part of Used that is not preemptible.
	Lends bool
	Firm  int
	// Budget is set if a spent one is the limit.
	Budget *placement.SpentBudget
}

// barred is a number of GPUs that not even a job with none is within.
const barred = -1

func (u *Usage) remaining() int {
	if u.Max == placement.Unlimited || u.Max == barred {
		return u.Max
	}
	return max(u.Max-u.Used, 0)
}

// Limits are all that apply in one fleet.
type Limits []Limit

func (p *Pass) limitsOf(f *placement.Fleet) Limits {
	var limits Limits
	for _, rule := range limitRules {
		if limit := rule(p, f); limit != nil {
			limits = append(limits, limit)
		}
	}
	return limits
}

// Tightest is the limit that leaves an owner the fewest GPUs, and how many that is. If none binds it, that is nil and Unlimited.
func (all Limits) Tightest(owner placement.Owner) (tightest Limit, remaining int) {
	remaining = placement.Unlimited
	for _, limit := range all {
		if usage := limit.Usage(owner); usage.remaining() < remaining {
			tightest, remaining = limit, usage.remaining()
		}
	}
	return tightest, remaining
}

// Remaining is how many more GPUs an owner may have without borrowing.
func (all Limits) Remaining(owner placement.Owner) int {
	_, remaining := all.Tightest(owner)
	return remaining
}

// borrowable is how many more idle GPUs an owner may have. A run that is not preemptible may take the place of the owner's
// preemptible ones within a quota, which are then the ones that borrow. Otherwise those could keep it waiting for ever.
func (all Limits) borrowable(owner placement.Owner, preemptible bool) int {
	gpus := placement.Unlimited
	for _, limit := range all {
		usage := limit.Usage(owner)
		if usage.Lends {
			usage.Used = usage.Firm
		}
		if !usage.Lends || !preemptible {
			gpus = min(gpus, usage.remaining())
		}
	}
	return gpus
}

// Charge counts GPUs against every limit. A negative number gives them back.
func (all Limits) Charge(r *placement.Request, gpus int) {
	for _, limit := range all {
		limit.Charge(r, gpus)
	}
}
