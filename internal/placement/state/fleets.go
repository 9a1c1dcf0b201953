package state

import (
	"cmp"
	"slices"

	"github.com/berth-run/berth/internal/placement"
)

// FleetEntry is a fleet, and what the State has learnt of it.
type FleetEntry struct {
	placement.Fleet
	// Filled means that the fleet has reached its target once, and now only keeps its minimum.
	Filled bool `json:"filled,omitempty"`
	size   int
}

// FleetIndex is the index of a fleet among FleetEntries.
func (s *State) FleetIndex(name string) (int, bool) {
	return slices.BinarySearchFunc(s.fleets, name, func(f *FleetEntry, name string) int { return cmp.Compare(f.Name, name) })
}

// PutFleet adds or replaces a fleet. A cloud fleet changes what can be rented, so it drops all quotes.
func (s *State) PutFleet(f placement.Fleet) {
	s.init()
	e := &FleetEntry{Fleet: f}
	if f.Cloud != nil {
		cloud := *f.Cloud
		cloud.Shape = s.intern(cmp.Or(cloud.Shape, &placement.Shape{Groups: []placement.Group{{Nodes: 1}}, Fleets: []string{f.Name}, IdleDuration: placement.Forever, ForFleet: true})).Shape
		e.Cloud = &cloud
		if i, found := s.FleetIndex(f.Name); found && s.fleets[i].Cloud != nil {
			e.Filled = s.fleets[i].Filled && s.fleets[i].Cloud.Target == cloud.Target
		}
		s.DropQuotes()
	}
	s.RemoveFleet(f.Name)
	i, _ := s.FleetIndex(f.Name)
	s.fleets = slices.Insert(s.fleets, i, e)
	e.size = jsonSize(encodeFleet(e, nameCounter{}.shapeIndex)) + len(`"filled":true,`)
	s.size += e.size
	s.noteFilled(f.Name, false)
}

// RemoveFleet forgets a fleet. Its hosts stay until they are removed, but take no new leases.
func (s *State) RemoveFleet(name string) {
	i, found := s.FleetIndex(name)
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
func (s *State) Fleet(name string) (placement.Fleet, bool) {
	if i, found := s.FleetIndex(name); found {
		return s.fleets[i].Fleet, true
	}
	return placement.Fleet{}, false
}

// Fleets lists the fleets by name.
func (s *State) Fleets() []placement.Fleet {
	fleets := make([]placement.Fleet, len(s.fleets))
	for i, f := range s.fleets {
		fleets[i] = f.Fleet
	}
	return fleets
}

// FleetEntries is Fleets without the copies, for the planner.
func (s *State) FleetEntries() []*FleetEntry { return s.fleets }

// MarkFilled notes that a fleet reached its target before this State was built.
func (s *State) MarkFilled(name string) {
	if i, found := s.FleetIndex(name); found && s.fleets[i].Cloud != nil {
		s.fleets[i].Filled = true
	}
}

// noteFilled ends a fleet's climb to its target once it is there, or has begun to shrink.
func (s *State) noteFilled(fleet string, shrinking bool) {
	i, found := s.FleetIndex(fleet)
	if !found || s.fleets[i].Cloud == nil || s.fleets[i].Filled {
		return
	}
	ready := 0
	for _, h := range s.hosts {
		if h.Fleet == fleet && h.Status == placement.Ready {
			ready++
		}
	}
	s.fleets[i].Filled = shrinking || ready >= s.fleets[i].Cloud.Target
}
