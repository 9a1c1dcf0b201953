package state

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
)

func nominationSize(p placement.Nomination) int {
	size := len(`{"key":{"run":,"replica":-9223372036854775808},"hosts":[]},`) + textSize(p.Key.Run)
	for _, host := range p.Hosts {
		size += textSize(host)
	}
	return size
}

func (s *State) findNomination(key placement.Key) (int, bool) {
	return slices.BinarySearchFunc(s.nominations, key, func(p placement.Nomination, key placement.Key) int { return p.Key.Compare(key) })
}

// Nominated lists the hosts, by rank, on which a waiting request has preempted others.
func (s *State) Nominated(key placement.Key) []string {
	if i, found := s.findNomination(key); found {
		return s.nominations[i].Hosts
	}
	return nil
}

func (s *State) putNomination(p placement.Nomination) {
	if s.waiting[p.Key] == nil {
		return
	}
	s.dropNomination(p.Key)
	i, _ := s.findNomination(p.Key)
	s.nominations = slices.Insert(s.nominations, i, p)
	s.size += nominationSize(p)
}

func (s *State) dropNomination(key placement.Key) {
	if i, found := s.findNomination(key); found {
		s.size -= nominationSize(s.nominations[i])
		s.nominations = slices.Delete(s.nominations, i, i+1)
	}
}
