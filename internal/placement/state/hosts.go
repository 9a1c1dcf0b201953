package state

import (
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// HostEntry is a host, and what runs on it.
type HostEntry struct {
	placement.Host
	// Allocations are in order of lease ID.
	Allocations []Allocation
	size        int
}

func compareHostEntries(a, b *HostEntry) int { return a.Compare(&b.Host) }

// PutHost adds or replaces a host. Unless h says otherwise, a host that is new, has just booted or
// has just had its files collected is idle from now.
func (s *State) PutHost(h placement.Host, now time.Time) {
	s.init()
	old := s.hostByID[h.ID]
	known := old != nil && old.Status != placement.Booting
	switch {
	case known && old.Collecting && !h.Collecting:
		h.IdleSince = now
	case known && old.IdleSince.After(h.IdleSince):
		h.IdleSince = old.IdleSince
	case h.IdleSince.IsZero(), old != nil && !known:
		h.IdleSince = now
	}
	h.IdleSince = rounded(h.IdleSince)

	e := &HostEntry{Host: h, size: jsonSize(&h) + len(".999999")}
	if old != nil {
		s.unlinkHost(old)
		for _, t := range old.Allocations {
			e.allocate(t.Lease, t.Rank)
		}
	} else {
		for _, l := range s.leases {
			if rank := l.RankOn(h.ID); rank >= 0 {
				e.allocate(l, rank)
			}
		}
	}
	i, _ := slices.BinarySearchFunc(s.hosts, e, compareHostEntries)
	s.hosts = slices.Insert(s.hosts, i, e)
	s.hostByID[h.ID] = e
	s.size += e.size
	s.noteFilled(h.Fleet, known && old.Status == placement.Ready && h.Status == placement.Retiring)
}

func (s *State) unlinkHost(e *HostEntry) {
	i, _ := slices.BinarySearchFunc(s.hosts, e, compareHostEntries)
	s.hosts = slices.Delete(s.hosts, i, i+1)
	delete(s.hostByID, e.ID)
	s.size -= e.size
}

// RemoveHost forgets a host. Its leases stay until they are removed.
func (s *State) RemoveHost(id string) {
	if e := s.hostByID[id]; e != nil {
		s.unlinkHost(e)
	}
}

// Host is the host with an ID.
func (s *State) Host(id string) (placement.Host, bool) {
	if e := s.hostByID[id]; e != nil {
		return e.Host, true
	}
	return placement.Host{}, false
}

// Hosts lists the hosts by fleet and index.
func (s *State) Hosts() []placement.Host {
	hosts := make([]placement.Host, len(s.hosts))
	for i, h := range s.hosts {
		hosts[i] = h.Host
	}
	return hosts
}

// HostEntries is Hosts without the copies, for the planner.
func (s *State) HostEntries() []*HostEntry { return s.hosts }

// HostEntry is the host with an ID, or nil.
func (s *State) HostEntry(id string) *HostEntry { return s.hostByID[id] }
