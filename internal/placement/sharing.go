package placement

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/berth-run/berth/spec"
)

// Sharing is how the projects of one broker, and their users, share what there is. It stays the same for a broker's
// life: a change has the broker recover from SQL.
type Sharing struct {
	// Pool is empty for a project by itself.
	Pool string `json:"pool,omitempty"`
	// Fleets are the pool's shared ones.
	Fleets []string `json:"fleets,omitempty"`
	// Projects are by name. One that is by itself and has no rules is left out.
	Projects []ProjectRules `json:"projects,omitempty"`
}

// ProjectRules is one project's part of Sharing.
type ProjectRules struct {
	Name string `json:"name"`
	// HalfLife is that of its users' GPU time, and zero without fair share. Weights has those that are not 1.
	HalfLife time.Duration      `json:"half_life,omitempty"`
	Weights  map[string]float64 `json:"weights,omitempty"`
	Spent    []SpentBudget      `json:"spent,omitempty"`

	// The rest is for a pool. GPUs is how many of the shared ones it is guaranteed, and nil for no quota.
	GPUs   *int    `json:"gpus,omitempty"`
	Weight float64 `json:"weight,omitempty"`
	// Leaving means that it takes no new blocks on others' fleets.
	Leaving bool `json:"leaving,omitempty"`
}

// SpentBudget keeps what would draw on it from starting.
type SpentBudget struct {
	// User is empty for the whole project's.
	User string `json:"user,omitempty"`
	// Dollars are drawn on by rented machines. Otherwise it is of GPU-hours, which any job with a GPU draws on.
	Dollars bool `json:"dollars,omitempty"`
	// Stop interrupts running jobs too.
	Stop bool `json:"stop,omitempty"`
	// Name is what a message calls it, such as "$5000 a month".
	Name   string    `json:"name"`
	Resets time.Time `json:"resets"`
}

// Project returns a project's rules, or nil if it has none.
func (s *Sharing) Project(name string) *ProjectRules {
	if i, found := sort.Find(len(s.Projects), func(i int) int { return strings.Compare(name, s.Projects[i].Name) }); found {
		return &s.Projects[i]
	}
	return nil
}

// OwnerOf returns the rules of the project that a fleet belongs to, or nil if it has none.
func (s *Sharing) OwnerOf(fleet string) *ProjectRules {
	if s.Pool == "" && len(s.Projects) > 0 {
		return &s.Projects[0]
	}
	project, _ := SplitFleet(fleet)
	return s.Project(project)
}

// HalfLife is that of an owner's GPU time, or zero if its place in the queue does not depend on that.
func (s *Sharing) HalfLife(owner Owner) time.Duration {
	switch rules := s.Project(owner.Project); {
	case rules == nil, owner.User == "" && s.Pool == "":
		return 0
	case owner.User == "":
		return spec.DefaultHalfLife
	default:
		return rules.HalfLife
	}
}

// Weight is an owner's share beside the others of its kind.
func (s *Sharing) Weight(owner Owner) float64 {
	switch rules := s.Project(owner.Project); {
	case rules == nil:
		return 1
	case owner.User == "":
		return cmp.Or(rules.Weight, 1)
	default:
		return cmp.Or(rules.Weights[owner.User], 1)
	}
}

// Fair reports whether the order of the queue depends on anybody's GPU time.
func (s *Sharing) Fair() bool {
	return s.Pool != "" || slices.ContainsFunc(s.Projects, func(p ProjectRules) bool { return p.HalfLife > 0 })
}

// Shares reports whether a fleet is one of the pool's shared ones.
func (s *Sharing) Shares(fleet string) bool { return slices.Contains(s.Fleets, fleet) }

// Lets reports whether a project may use a fleet, and so know of it.
func (s *Sharing) Lets(project, fleet string) bool {
	owner, _ := SplitFleet(fleet)
	if owner == "" || owner == project {
		return true
	}
	rules := s.Project(project)
	return rules != nil && !rules.Leaving && s.Shares(fleet)
}
