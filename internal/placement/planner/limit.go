package planner

import "github.com/berth-run/berth/internal/placement"

// A Limit bounds the GPUs that some owners may have in one fleet. Each pass makes its own, and counts on it.
type Limit interface {
	// Usage says how an owner stands.
	Usage(placement.Owner) Usage
	// Charge counts GPUs that an owner has, or that are held for it.
	Charge(owner placement.Owner, gpus int)
	// Shared reports whether two owners draw on the same GPUs.
	Shared(a, b placement.Owner) bool
}

// limitRules has a function for each kind of limit, which returns nil for a fleet that does not set it.
var limitRules = []func(*placement.Fleet) Limit{userCapOf}

// Usage is how much of a limit is taken.
type Usage struct {
	// Key is the one that sets the limit, and Subject what it is counted for, such as "user".
	Key, Subject string
	Max, Used    int
}

// Limits are all that apply in one fleet.
type Limits []Limit

func limitsOf(f *placement.Fleet) Limits {
	var limits Limits
	for _, rule := range limitRules {
		if limit := rule(f); limit != nil {
			limits = append(limits, limit)
		}
	}
	return limits
}

// Tightest is the limit that leaves an owner the fewest GPUs, and how many that is. Without limits it is nil and Unlimited.
func (all Limits) Tightest(owner placement.Owner) (tightest Limit, remaining int) {
	remaining = placement.Unlimited
	for _, limit := range all {
		if usage := limit.Usage(owner); tightest == nil || usage.Max-usage.Used < remaining {
			tightest, remaining = limit, max(usage.Max-usage.Used, 0)
		}
	}
	return tightest, remaining
}

// Remaining is how many more GPUs an owner may have.
func (all Limits) Remaining(owner placement.Owner) int {
	_, remaining := all.Tightest(owner)
	return remaining
}

// Charge counts GPUs against every limit. A negative number gives them back.
func (all Limits) Charge(owner placement.Owner, gpus int) {
	for _, limit := range all {
		limit.Charge(owner, gpus)
	}
}
