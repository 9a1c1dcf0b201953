package placement

import (
	"cmp"
	"slices"
	"time"
)

// State is all that the planner knows of a project. The zero value is empty and ready for use.
//
// Decide, Preview, List and the lookups only read it, so they may run side by side. What
// lookups return shares slices and shapes with the State, and must not be changed in place.
type State struct {
	// Every slice is kept sorted, so that the order of past changes cannot affect a decision.
	fleets   []*fleetEntry
	hosts    []*hostEntry
	leases   []*Lease
	classes  []*class
	shapes   []*shapeEntry
	promises []promise

	hostByID    map[string]*hostEntry
	leaseByKey  map[Key]*Lease
	waiting     map[Key]*entry
	replicas    map[string][]int
	shapeByAddr map[*Shape]*shapeEntry

	hostsAside, offersAside, rentingAside asides

	// size is the encoded size of all but the asides, or a little more.
	size int
	// names counts the uses of each name in lease rows.
	names map[string]int
}

type fleetEntry struct {
	Fleet
	// Filled means that the fleet has reached its target once, and now only keeps its minimum.
	Filled bool `json:"filled,omitempty"`
	size   int
}

type hostEntry struct {
	Host
	// tenants are in order of lease ID.
	tenants []tenant
	size    int
}

func (s *State) init() {
	if s.waiting == nil {
		s.hostByID = map[string]*hostEntry{}
		s.leaseByKey = map[Key]*Lease{}
		s.names = map[string]int{}
		s.waiting = map[Key]*entry{}
		s.replicas = map[string][]int{}
		s.shapeByAddr = map[*Shape]*shapeEntry{}
	}
}

func (s *State) findFleet(name string) (int, bool) {
	return slices.BinarySearchFunc(s.fleets, name, func(f *fleetEntry, name string) int { return cmp.Compare(f.Name, name) })
}

// PutFleet adds or replaces a fleet. A cloud fleet changes what can be rented, so it drops all quotes.
func (s *State) PutFleet(f Fleet) {
	s.init()
	e := &fleetEntry{Fleet: f}
	if f.Cloud != nil {
		cloud := *f.Cloud
		cloud.Shape = s.intern(cmp.Or(cloud.Shape, &Shape{Groups: []Group{{Nodes: 1}}, Fleets: []string{f.Name}, IdleDuration: Forever, ForFleet: true})).Shape
		e.Cloud = &cloud
		if i, found := s.findFleet(f.Name); found && s.fleets[i].Cloud != nil {
			e.Filled = s.fleets[i].Filled && s.fleets[i].Cloud.Target == cloud.Target
		}
		s.DropQuotes()
	}
	s.RemoveFleet(f.Name)
	i, _ := s.findFleet(f.Name)
	s.fleets = slices.Insert(s.fleets, i, e)
	e.size = jsonSize(e) + len(`"filled":true,`)
	s.size += e.size
	s.noteFilled(f.Name, false)
}

// RemoveFleet forgets a fleet. Its hosts stay until they are removed, but take no new leases.
func (s *State) RemoveFleet(name string) {
	i, found := s.findFleet(name)
	if !found {
		return
	}
	if cloud := s.fleets[i].Cloud; cloud != nil {
		s.release(cloud.Shape)
		s.DropQuotes()
	}
	s.size -= s.fleets[i].size
	s.fleets = slices.Delete(s.fleets, i, i+1)
}

// Fleet is the fleet of a name.
func (s *State) Fleet(name string) (Fleet, bool) {
	if i, found := s.findFleet(name); found {
		return s.fleets[i].Fleet, true
	}
	return Fleet{}, false
}

// Fleets lists the fleets by name.
func (s *State) Fleets() []Fleet {
	fleets := make([]Fleet, len(s.fleets))
	for i, f := range s.fleets {
		fleets[i] = f.Fleet
	}
	return fleets
}

func compareHostEntries(a, b *hostEntry) int { return a.compare(&b.Host) }

// PutHost adds or replaces a host. Unless h says otherwise, a host that is new or has just booted is
// idle from now.
func (s *State) PutHost(h Host, now time.Time) {
	s.init()
	old := s.hostByID[h.ID]
	known := old != nil && old.Status != Booting
	switch {
	case known && old.IdleSince.After(h.IdleSince):
		h.IdleSince = old.IdleSince
	case h.IdleSince.IsZero(), old != nil && !known:
		h.IdleSince = now
	}
	h.IdleSince = rounded(h.IdleSince)

	e := &hostEntry{Host: h, size: jsonSize(&h) + len(".999999")}
	if old != nil {
		s.unlinkHost(old)
		for _, t := range old.tenants {
			e.seat(t.lease, t.rank)
		}
	} else {
		for _, l := range s.leases {
			if rank := l.rankOn(h.ID); rank >= 0 {
				e.seat(l, rank)
			}
		}
	}
	i, _ := slices.BinarySearchFunc(s.hosts, e, compareHostEntries)
	s.hosts = slices.Insert(s.hosts, i, e)
	s.hostByID[h.ID] = e
	s.size += e.size
	s.noteFilled(h.Fleet, known && old.Status == Ready && h.Status == Retiring)
}

// noteFilled ends a fleet's climb to its target once it is there, or has begun to shrink.
func (s *State) noteFilled(fleet string, shrinking bool) {
	i, found := s.findFleet(fleet)
	if !found || s.fleets[i].Cloud == nil || s.fleets[i].Filled {
		return
	}
	ready := 0
	for _, h := range s.hosts {
		if h.Fleet == fleet && h.Status == Ready {
			ready++
		}
	}
	s.fleets[i].Filled = shrinking || ready >= s.fleets[i].Cloud.Target
}

func (s *State) unlinkHost(e *hostEntry) {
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
func (s *State) Host(id string) (Host, bool) {
	if e := s.hostByID[id]; e != nil {
		return e.Host, true
	}
	return Host{}, false
}

// Hosts lists the hosts by fleet and index.
func (s *State) Hosts() []Host {
	hosts := make([]Host, len(s.hosts))
	for i, h := range s.hosts {
		hosts[i] = h.Host
	}
	return hosts
}
