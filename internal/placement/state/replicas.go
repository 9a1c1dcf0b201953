package state

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
)

// Keys lists the replicas of a run that wait or have a lease, ascending.
func (s *State) Keys(run string) []placement.Key {
	var keys []placement.Key
	if s.knows(placement.Key{Run: run}) {
		keys = append(keys, placement.Key{Run: run})
	}
	for _, replica := range s.replicas[run] {
		keys = append(keys, placement.Key{Run: run, Replica: replica})
	}
	return keys
}

// SetPriority changes the priority of those of a run's requests and leases that have an earlier version of it.
// Those of a sweep include its points'.
func (s *State) SetPriority(run string, priority, version int) {
	for _, key := range append(s.Keys(run), s.PointKeys(run)...) {
		if r, ok := s.Request(key); ok && r.PriorityVersion < version {
			r.Priority, r.PriorityVersion = priority, version
			s.Enqueue(r)
		}
		if l := s.leaseByKey[key]; l != nil && l.Request.PriorityVersion < version {
			s.editLease(l.ID, func(l *placement.Lease) { l.Request.Priority, l.Request.PriorityVersion = priority, version })
		}
	}
}

func (s *State) knows(key placement.Key) bool {
	return s.waiting[key] != nil || s.leaseByKey[key] != nil
}

// noteReplica indexes a key under its run. Replica 0, which most keys are, needs no index.
func (s *State) noteReplica(key placement.Key) {
	if key.Replica == 0 {
		return
	}
	if i, found := slices.BinarySearch(s.replicas[key.Run], key.Replica); !found {
		s.replicas[key.Run] = slices.Insert(s.replicas[key.Run], i, key.Replica)
	}
}

func (s *State) forgetReplica(key placement.Key) {
	i, found := slices.BinarySearch(s.replicas[key.Run], key.Replica)
	if !found || s.knows(key) {
		return
	}
	s.replicas[key.Run] = slices.Delete(s.replicas[key.Run], i, i+1)
	if len(s.replicas[key.Run]) == 0 {
		delete(s.replicas, key.Run)
	}
}
