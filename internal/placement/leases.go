package placement

import (
	"cmp"
	"slices"
	"time"
)

// tenant is one node of a lease, seen from its host.
type tenant struct {
	lease *Lease
	rank  int
	// blocks are in the host's present split.
	blocks []int
}

func (t *tenant) group() *Group { return t.lease.Request.Shape.GroupOf(t.rank) }

func (l *Lease) rankOn(host string) int {
	return slices.IndexFunc(l.Nodes, func(n Node) bool { return n.Host == host })
}

func (h *hostEntry) seat(l *Lease, rank int) {
	i, _ := slices.BinarySearchFunc(h.tenants, l.ID, func(t tenant, id int64) int { return cmp.Compare(t.lease.ID, id) })
	h.tenants = slices.Insert(h.tenants, i, tenant{lease: l, rank: rank, blocks: l.Nodes[rank].blocksOf(h.Blocks)})
}

// blocksOf lists the blocks that the node overlaps on a host that now has total blocks.
func (n *Node) blocksOf(total int) []int {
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
	return slices.BinarySearchFunc(s.leases, id, func(l *Lease, id int64) int { return cmp.Compare(l.ID, id) })
}

// AddLease records a lease, in place of any with its ID. Its request leaves the queue.
func (s *State) AddLease(l Lease) {
	s.init()
	l.Request.Shape = s.intern(l.Request.Shape).Shape
	l.Request.Submitted, l.Request.Queued, l.Since = rounded(l.Request.Submitted), rounded(l.Request.Queued), rounded(l.Since)
	s.unlinkLease(l.ID)
	s.Dequeue(l.Request.Key)
	s.linkLease(&l)
}

// linkLease indexes a lease whose shape the caller has interned.
func (s *State) linkLease(l *Lease) {
	i, _ := s.findLease(l.ID)
	s.leases = slices.Insert(s.leases, i, l)
	s.countLease(l, 1)
	if other := s.leaseByKey[l.Request.Key]; other == nil || other.ID < l.ID {
		s.leaseByKey[l.Request.Key] = l
		s.noteReplica(l.Request.Key)
	}
	for rank, n := range l.Nodes {
		if h := s.hostByID[n.Host]; h != nil {
			h.seat(l, rank)
		}
	}
}

func (s *State) unlinkLease(id int64) *Lease {
	i, found := s.findLease(id)
	if !found {
		return nil
	}
	l := s.leases[i]
	s.leases = without(s.leases, i)
	s.countLease(l, -1)
	if s.leaseByKey[l.Request.Key] == l {
		delete(s.leaseByKey, l.Request.Key)
		s.forgetReplica(l.Request.Key)
	}
	for _, n := range l.Nodes {
		if h := s.hostByID[n.Host]; h != nil {
			h.tenants = slices.DeleteFunc(h.tenants, func(t tenant) bool { return t.lease == l })
		}
	}
	s.release(l.Request.Shape)
	return l
}

// editLease changes a copy of a lease and puts it in the original's place.
func (s *State) editLease(id int64, edit func(*Lease)) {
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
	for _, n := range l.Nodes {
		if h := s.hostByID[n.Host]; h != nil {
			h.IdleSince = rounded(now)
		}
	}
	return true
}

// Requeue frees a lease that could not be provisioned, and puts its request back in its old place.
func (s *State) Requeue(id int64, now time.Time) bool {
	l, ok := s.Lease(id)
	if ok && s.waiting[l.Request.Key] == nil {
		s.Enqueue(l.Request)
	}
	return s.RemoveLease(id, now)
}

// MarkEvicting notes that a lease has been told to stop. The key is zero unless a run preempted it.
func (s *State) MarkEvicting(id int64, preemptor Key) {
	s.editLease(id, func(l *Lease) { l.Evicting, l.EvictedFor = true, preemptor })
}

// Restart notes that a new attempt began on a lease, so that max_duration counts from now.
func (s *State) Restart(id int64, now time.Time) {
	s.editLease(id, func(l *Lease) { l.Since = rounded(now) })
}

// Lease is the lease with an ID.
func (s *State) Lease(id int64) (Lease, bool) {
	if i, found := s.findLease(id); found {
		return *s.leases[i], true
	}
	return Lease{}, false
}

// LeaseOf is a key's lease.
func (s *State) LeaseOf(key Key) (Lease, bool) {
	if l := s.leaseByKey[key]; l != nil {
		return *l, true
	}
	return Lease{}, false
}

// Leases lists the leases by ID.
func (s *State) Leases() []Lease {
	leases := make([]Lease, len(s.leases))
	for i, l := range s.leases {
		leases[i] = *l
	}
	return leases
}

// LeasesOn lists a host's leases by ID.
func (s *State) LeasesOn(host string) []Lease {
	var leases []Lease
	if h := s.hostByID[host]; h != nil {
		for _, t := range h.tenants {
			leases = append(leases, *t.lease)
		}
	}
	return leases
}
