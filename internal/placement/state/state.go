// Package state holds all that the planner knows of a project, indexed so that a change or a pass costs little however long
// the queue is.
//
// The broker calls it from workflow code and replays it, so it reads no clock, ranges over no map and breaks every tie.
package state

import (
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// State is all that the planner knows of a project. The zero value is empty and ready for use.
//
// The planner, its explanations and the lookups only read it, so they may run side by side. What
// lookups return shares slices and shapes with the State, and must not be changed in place. Histories hold it.
type State struct {
	// Every slice is kept sorted, so that the order of past changes cannot affect a decision.
	fleets      []*FleetEntry
	hosts       []*HostEntry
	leases      []*placement.Lease
	classes     []*Class
	shapes      []*ShapeEntry
	nominations []placement.Nomination

	hostByID    map[string]*HostEntry
	leaseByKey  map[placement.Key]*placement.Lease
	waiting     map[placement.Key]*Entry
	replicas    map[string][]int
	shapeByAddr map[*placement.Shape]*ShapeEntry

	hostsAside, offersAside, rentingAside setAsides

	// size is the encoded size of all but the set-asides and quotes, or a little more. largeSize is the part of it that large shapes take.
	size, largeSize int
	// names counts the uses of each name in lease rows.
	names map[string]int
}

func (s *State) init() {
	if s.waiting == nil {
		s.hostByID = map[string]*HostEntry{}
		s.leaseByKey = map[placement.Key]*placement.Lease{}
		s.names = map[string]int{}
		s.waiting = map[placement.Key]*Entry{}
		s.replicas = map[string][]int{}
		s.shapeByAddr = map[*placement.Shape]*ShapeEntry{}
	}
}

// rounded is t as it comes back from an encoded State.
func rounded(t time.Time) time.Time { return placement.TimeOf(t.UnixMicro()) }

// Clone is a copy that can be changed without affecting the original.
func (s *State) Clone() *State {
	out := &State{hostsAside: slices.Clone(s.hostsAside), offersAside: slices.Clone(s.offersAside), rentingAside: slices.Clone(s.rentingAside)}
	out.init()
	for _, h := range s.hosts {
		e := &HostEntry{Host: h.Host, size: h.size}
		out.hosts, out.hostByID[h.ID], out.size = append(out.hosts, e), e, out.size+h.size
	}
	for i, f := range s.fleets {
		out.PutFleet(f.Fleet)
		out.fleets[i].Filled = f.Filled
	}
	for _, l := range s.leases {
		out.AddLease(*l)
	}
	for _, c := range s.classes {
		for _, e := range c.Entries {
			out.Enqueue(e.Request)
		}
	}
	for _, p := range s.nominations {
		out.putNomination(p)
	}
	for _, e := range s.shapes {
		if e.Quotes != nil {
			out.SetQuotes(e.Digest, e.Quotes.Quotes, e.Quotes.At)
		}
	}
	return out
}
