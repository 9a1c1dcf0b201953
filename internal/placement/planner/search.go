package planner

import "github.com/berth-run/berth/internal/placement"

// step is a way of serving a request. Once one has failed for a shape it fails for the rest of the pass,
// since a pass only uses things up.
type step uint8

const (
	stepPlace step = 1 << iota
	stepBorrow
	// stepBorrowForProject and stepClaim are those of the walk pastProjectQuota.
	stepBorrowForProject
	stepClaim
	stepPreempt
	stepRent
	stepReplace
)

// failures are what a pass need not try again.
type failures struct {
	steps step
	// reserve are the fleets in which it cannot reserve.
	reserve []*FleetView
	// rentBarrier is why stepRent failed.
	rentBarrier RentBarrier
}

// knownToFail reports whether a step has failed for the cursor's class, or for its whole shape.
func (c *Cursor) knownToFail(s step) bool { return (c.failed.steps|c.Shape.failed.steps)&s != 0 }

// search is one try at a step for a cursor's request. Limits are consulted through its allowances, so it knows whether
// a failure says something about the shape, or only about this owner.
type search struct {
	*Cursor
	// walk says which of the quotas that lend it looks past.
	walk walk
	// limited means that a limit has ruled something out.
	limited bool
}

// failures is where to note that the search failed.
func (s *search) failures() *failures {
	if s.limited {
		return &s.failed
	}
	return &s.Shape.failed
}

func (s *search) fail(failed step) { s.failures().steps |= failed }

// allowance is how many more GPUs the limits of a fleet leave to a search.
type allowance struct {
	gpus   int
	search *search
}

// noLimit covers anything.
var noLimit = allowance{gpus: placement.Unlimited}

func (s *search) allowanceIn(f *FleetView) allowance {
	switch s.walk {
	case pastProjectQuota:
		return allowance{gpus: f.Limits.withinUserQuota(s.Owner, s.Shape.Preemptible), search: s}
	case pastAllQuotas:
		return allowance{gpus: f.Limits.borrowable(s.Owner, s.Shape.Preemptible), search: s}
	}
	return allowance{gpus: f.Limits.Remaining(s.Owner), search: s}
}

func (a allowance) covers(gpus int) bool {
	if gpus > a.gpus && a.search != nil {
		a.search.limited = true
		return false
	}
	return true
}

// forNode is what is left for one node of a group, if the shape's other nodes take the least that they can.
func (a allowance) forNode(v *ShapeView, group int) allowance {
	a.gpus -= v.LeastGPUs - v.Groups[group].MinGPUs()
	return a
}

// withinLimits reports whether a fleet's limits leave the least that the shape takes.
func (s *search) withinLimits(f *FleetView) bool { return s.allowanceIn(f).covers(s.Shape.LeastGPUs) }

// sites yields the sites that the request may use.
func (s *search) sites(yield func(*Site) bool) {
	for _, f := range s.Shape.AllowedFleets {
		if !s.withinLimits(f) {
			continue
		}
		for _, at := range f.Sites {
			if len(at.Hosts) >= s.Shape.NodeCount && !s.Shape.lacksDiskAt(at.location()) && !yield(at) {
				return
			}
		}
	}
}
