package state

import (
	"maps"
	"slices"
)

// Clone is a copy that can be changed without affecting the original. The two share their leases, which are replaced and
// never changed. It ranges over maps, so it is not for workflow code.
func (s *State) Clone() *State {
	out := &State{
		leases: slices.Clone(s.leases), nominations: slices.Clone(s.nominations), size: s.size, largeSize: s.largeSize,
		pastUses: slices.Clone(s.pastUses), sharing: s.sharing,
		hostsAside: slices.Clone(s.hostsAside), offersAside: slices.Clone(s.offersAside), rentingAside: slices.Clone(s.rentingAside),
	}
	out.makeIndexes(len(s.hosts), len(s.leases), len(s.waiting))
	maps.Copy(out.leaseByKey, s.leaseByKey)
	maps.Copy(out.names, s.names)
	maps.Copy(out.pointLeases, s.pointLeases)
	for run, replicas := range s.replicas {
		out.replicas[run] = slices.Clone(replicas)
	}
	out.fleets = copyEach(s.fleets, func(*FleetEntry) {})
	out.shapes = copyEach(s.shapes, func(e *ShapeEntry) { out.shapeByAddr[e.Shape] = e })
	out.hosts = copyEach(s.hosts, func(h *HostEntry) { h.Allocations, out.hostByID[h.ID] = slices.Clone(h.Allocations), h })
	out.classes = copyEach(s.classes, func(c *Class) {
		c.QueuedAt = slices.Clone(c.QueuedAt)
		c.Entries = copyEach(c.Entries, func(e *Entry) { e.class, out.waiting[e.Key] = c, e })
	})
	return out
}

// copyEach copies what a list points to, and lets link finish each copy.
func copyEach[T any](list []*T, link func(*T)) []*T {
	copies := make([]*T, len(list))
	for i, original := range list {
		copies[i] = new(*original)
		link(copies[i])
	}
	return copies
}
