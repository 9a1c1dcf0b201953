// Package state holds all that the planner knows of a project, indexed so that a change or a pass costs little however long
// the queue is.
//
// The broker calls it from workflow code and replays it, so it reads no clock, ranges over no map and breaks every tie.
package state

import (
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
	pastUses    []placement.PastUse
	sharing     placement.Sharing

	hostByID    map[string]*HostEntry
	leaseByKey  map[placement.Key]*placement.Lease
	waiting     map[placement.Key]*Entry
	replicas    map[string][]int
	shapeByAddr map[*placement.Shape]*ShapeEntry
	// pointLeases counts leases by sweep.
	pointLeases map[string]int

	hostsAside, offersAside, rentingAside setAsides

	// size is the encoded size of all but the set-asides and quotes, or a little more. largeSize is the part of it that large shapes take.
	size, largeSize int
	// names counts the uses of each name in lease rows.
	names map[string]int
}

func (s *State) init() {
	if s.waiting == nil {
		s.makeIndexes(0, 0, 0)
	}
}

func (s *State) makeIndexes(hosts, leases, waiting int) {
	s.hostByID = make(map[string]*HostEntry, hosts)
	s.leaseByKey = make(map[placement.Key]*placement.Lease, leases)
	s.names = make(map[string]int, hosts)
	s.waiting = make(map[placement.Key]*Entry, waiting)
	s.replicas, s.pointLeases = map[string][]int{}, map[string]int{}
	s.shapeByAddr = map[*placement.Shape]*ShapeEntry{}
}

// rounded is t as it comes back from an encoded State.
func rounded(t time.Time) time.Time { return placement.TimeOf(t.UnixMicro()) }
