package state

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// Sharing is the rules for sharing. Treat it as read-only.
func (s *State) Sharing() *placement.Sharing { return &s.sharing }

// SetSharing gives a new State its rules.
func (s *State) SetSharing(sharing placement.Sharing) {
	s.sharing, s.size = sharing, s.size+jsonSize(&sharing)+len(`"sharing":`)
}

// PastUses lists the GPU time of leases that have ended, by owner. Only owners whose place depends on it have any.
func (s *State) PastUses() []placement.PastUse { return s.pastUses }

// AddPastUse adds GPU time to an owner's, unless its place does not depend on that.
func (s *State) AddPastUse(use placement.PastUse) {
	halfLife := s.sharing.HalfLife(use.Owner())
	if halfLife == 0 {
		return
	}
	i, found := slices.BinarySearchFunc(s.pastUses, use, func(a, b placement.PastUse) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.User, b.User))
	})
	if use.At = rounded(use.At); !found {
		s.pastUses = slices.Insert(s.pastUses, i, use)
		s.size += len(`{"project":,"user":,"gpu_seconds":-2.2250738585072014e-308,"at":"2006-01-02T15:04:05.999999Z"},`) + textSize(use.Project) + textSize(use.User)
		return
	}
	earlier, later := s.pastUses[i], use
	if later.At.Before(earlier.At) {
		earlier, later = later, earlier
	}
	later.GPUSeconds += placement.Decayed(earlier.GPUSeconds, later.At.Sub(earlier.At), halfLife)
	s.pastUses[i] = later
}

// Payers yields the owners whose GPU time a request's lease in a fleet adds to, each with its half-life.
func (s *State) Payers(r *placement.Request, fleet string) iter.Seq2[placement.Owner, time.Duration] {
	return func(yield func(placement.Owner, time.Duration) bool) {
		if halfLife := s.sharing.HalfLife(r.Owner()); halfLife > 0 && !yield(r.Owner(), halfLife) {
			return
		}
		project := placement.Owner{Project: r.Project}
		if halfLife := s.sharing.HalfLife(project); halfLife > 0 && s.sharing.Shares(fleet) {
			yield(project, halfLife)
		}
	}
}

// TiedUp returns a lease's fleet, and the GPUs of its blocks, whether its jobs see them or not.
func (s *State) TiedUp(l *placement.Lease) (fleet string, gpus int) {
	for i := range l.Nodes {
		if h := s.hostByID[l.Nodes[i].Host]; h != nil {
			fleet, gpus = h.Fleet, gpus+l.Nodes[i].TiedUp(&h.Host)
		}
	}
	return fleet, gpus
}

// closeUse turns a lease's time until now into past use.
func (s *State) closeUse(l *placement.Lease, now time.Time) {
	if len(s.sharing.Projects) == 0 {
		return
	}
	fleet, gpus := s.TiedUp(l)
	for owner, halfLife := range s.Payers(&l.Request, fleet) {
		s.AddPastUse(placement.PastUse{Project: owner.Project, User: owner.User, GPUSeconds: placement.Accrued(gpus, now.Sub(l.Since), halfLife), At: now})
	}
}
