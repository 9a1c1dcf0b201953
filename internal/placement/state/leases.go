package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// Allocation is one node of a lease, seen from its host.
type Allocation struct {
	Lease *placement.Lease
	Rank  int
	// Blocks are in the host's present split.
	Blocks []int
	// Evicting is the lease's, kept here so that a pass can count blocks without reading every lease.
	Evicting bool
}

// Group is what the node asked for.
func (t *Allocation) Group() *placement.Group { return t.Lease.Request.Shape.GroupOf(t.Rank) }

func (h *HostEntry) allocate(l *placement.Lease, rank int) {
	i, _ := slices.BinarySearchFunc(h.Allocations, l.ID, func(t Allocation, id int64) int { return cmp.Compare(t.Lease.ID, id) })
	h.Allocations = slices.Insert(h.Allocations, i, Allocation{Lease: l, Evicting: l.Evicting, Rank: rank, Blocks: blocksOf(&l.Nodes[rank], h.Blocks)})
}

// blocksOf lists the blocks that the node overlaps on a host that now has total blocks.
func blocksOf(n *placement.Node, total int) []int {
	of := cmp.Or(n.Of, total)
	if of == total && (len(n.Blocks) == 0 || slices.Max(n.Blocks) < total) {
		return n.Blocks
	}
	var blocks []int
	for b := range total {
		if slices.ContainsFunc(n.Blocks, func(old int) bool { return old*total < (b+1)*of && b*of < (old+1)*total }) {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

func (s *State) findLease(id int64) (int, bool) {
	return slices.BinarySearchFunc(s.leases, id, func(l *placement.Lease, id int64) int { return cmp.Compare(l.ID, id) })
}

// AddLease records a lease, in place of any with its ID. Its request leaves the queue.
func (s *State) AddLease(l placement.Lease) {
	s.init()
	l.Request.Shape = s.intern(l.Request.Shape).Shape
	l.Request.Submitted, l.Request.Queued, l.Since = rounded(l.Request.Submitted), rounded(l.Request.Queued), rounded(l.Since)
	s.unlinkLease(l.ID)
	s.Dequeue(l.Request.Key)
	s.linkLease(&l)
}

// linkLease indexes a lease whose shape the caller has interned.
func (s *State) linkLease(l *placement.Lease) {
	i, _ := s.findLease(l.ID)
	s.leases = slices.Insert(s.leases, i, l)
	s.countLease(l, 1)
	s.countPoint(l, 1)
	if other := s.leaseByKey[l.Request.Key]; other == nil || other.ID < l.ID {
		s.leaseByKey[l.Request.Key] = l
		s.noteReplica(l.Request.Key)
	}
	for rank, n := range l.Nodes {
		if h := s.hostByID[n.Host]; h != nil {
			h.allocate(l, rank)
		}
	}
}

func (s *State) unlinkLease(id int64) *placement.Lease {
	i, found := s.findLease(id)
	if !found {
		return nil
	}
	l := s.leases[i]
	s.leases = without(s.leases, i)
	s.countLease(l, -1)
	s.countPoint(l, -1)
	if s.leaseByKey[l.Request.Key] == l {
		delete(s.leaseByKey, l.Request.Key)
		s.forgetReplica(l.Request.Key)
	}
	for _, n := range l.Nodes {
		if h := s.hostByID[n.Host]; h != nil {
			h.Allocations = slices.DeleteFunc(h.Allocations, func(t Allocation) bool { return t.Lease == l })
		}
	}
	s.release(l.Request.Shape)
	return l
}

// editLease changes a copy of a lease and puts it in the original's place.
func (s *State) editLease(id int64, edit func(*placement.Lease)) {
	l, ok := s.Lease(id)
	if !ok {
		return
	}
	s.intern(l.Request.Shape)
	s.unlinkLease(id)
	edit(&l)
	s.linkLease(&l)
}

// RemoveLease frees a lease's blocks, and reports whether it was there.
func (s *State) RemoveLease(id int64, now time.Time) bool {
	l := s.unlinkLease(id)
	if l == nil {
		return false
	}
	s.closeUse(l, now)
	for _, n := range l.Nodes {
		if h := s.hostByID[n.Host]; h != nil {
			h.IdleSince = rounded(now)
		}
	}
	return true
}

// Requeue frees a lease that could not be provisioned, and puts its request back in its old place.
func (s *State) Requeue(id int64, now time.Time) bool {
	if l, ok := s.Lease(id); l.SweepSeq > 0 {
		s.returnPoint(&l)
	} else if ok && s.waiting[l.Request.Key] == nil {
		s.Enqueue(l.Request)
	}
	return s.RemoveLease(id, now)
}

// MarkEvicting notes that a lease has been told to stop.
func (s *State) MarkEvicting(e placement.Eviction) {
	s.editLease(e.Lease, func(l *placement.Lease) { l.Evicting, l.EvictedFor, l.EvictedBecause = true, e.For, e.Cause })
}

// Restart notes that a new attempt began on a lease, so that max_duration counts from now.
func (s *State) Restart(id int64, now time.Time) {
	s.editLease(id, func(l *placement.Lease) {
		s.closeUse(l, now)
		l.Since = rounded(now)
	})
}

// Lease is the lease with an ID.
func (s *State) Lease(id int64) (placement.Lease, bool) {
	if i, found := s.findLease(id); found {
		return *s.leases[i], true
	}
	return placement.Lease{}, false
}

// LeaseOf is a key's lease.
func (s *State) LeaseOf(key placement.Key) (placement.Lease, bool) {
	if l := s.leaseByKey[key]; l != nil {
		return *l, true
	}
	return placement.Lease{}, false
}

// LeaseCount is the number of leases.
func (s *State) LeaseCount() int { return len(s.leases) }

// Leases lists the leases by ID.
func (s *State) Leases() []placement.Lease { return s.OldestLeases(len(s.leases)) }

// OldestLeases lists the first n leases by ID.
func (s *State) OldestLeases(n int) []placement.Lease {
	leases := make([]placement.Lease, min(n, len(s.leases)))
	for i, l := range s.leases[:len(leases)] {
		leases[i] = *l
	}
	return leases
}

// LeasesOn lists a host's leases by ID.
func (s *State) LeasesOn(host string) []placement.Lease {
	var leases []placement.Lease
	if h := s.hostByID[host]; h != nil {
		for _, t := range h.Allocations {
			leases = append(leases, *t.Lease)
		}
	}
	return leases
}

// LeasesWhere lists by ID the leases that meet a condition.
func (s *State) LeasesWhere(keep func(*placement.Lease) bool) []placement.Lease {
	var leases []placement.Lease
	for _, l := range s.leases {
		if keep(l) {
			leases = append(leases, *l)
		}
	}
	return leases
}

// LastLeaseID is the highest ID of a lease, or zero.
func (s *State) LastLeaseID() int64 {
	if len(s.leases) == 0 {
		return 0
	}
	return s.leases[len(s.leases)-1].ID
}

// EachLease yields the leases by ID, without copying them. The State must not change meanwhile.
func (s *State) EachLease(yield func(*placement.Lease) bool) {
	for _, l := range s.leases {
		if !yield(l) {
			return
		}
	}
}
