package placement

import (
	"cmp"
	"slices"
)

// entry is a waiting request.
type entry struct {
	Request
	submitted, queued int64
	class             *class
}

func newEntry(r Request) *entry {
	r.Submitted, r.Queued = rounded(r.Submitted), rounded(r.Queued)
	return &entry{Request: r, submitted: r.Submitted.UnixMicro(), queued: r.Queued.UnixMicro()}
}

// compareEntries is the queue's order.
func compareEntries(a, b *entry) int {
	if a.Priority != b.Priority {
		return cmp.Compare(b.Priority, a.Priority)
	}
	if a.submitted != b.submitted {
		return cmp.Compare(a.submitted, b.submitted)
	}
	return a.Key.compare(b.Key)
}

type classKey struct {
	shape, user string
	wait        bool
}

// class is the waiting requests that differ only in their place in the queue. When one does not fit,
// neither do those behind it, so a pass need not look at them.
type class struct {
	classKey
	// entries are in queue order.
	entries []*entry
	// queued holds the entries' Queued times, ascending.
	queued []int64
}

func compareClass(c *class, key classKey) int {
	return cmp.Or(cmp.Compare(c.shape, key.shape), cmp.Compare(c.user, key.user), cmp.Compare(bit(c.wait), bit(key.wait)))
}

func (c *class) add(e *entry) {
	e.class = c
	i, _ := slices.BinarySearchFunc(c.entries, e, compareEntries)
	c.entries = slices.Insert(c.entries, i, e)
	i, _ = slices.BinarySearch(c.queued, e.queued+1)
	c.queued = slices.Insert(c.queued, i, e.queued)
}

func (c *class) remove(e *entry) {
	i, _ := slices.BinarySearchFunc(c.entries, e, compareEntries)
	c.entries = without(c.entries, i)
	i, _ = slices.BinarySearch(c.queued, e.queued)
	c.queued = without(c.queued, i)
}

// without deletes an element. Taking the head, as a queue mostly does, moves nothing.
func without[T comparable](list []T, i int) []T {
	if i == 0 {
		clear(list[:1])
		return list[1:]
	}
	return slices.Delete(list, i, i+1)
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// Enqueue adds a request to the queue, in place of any with its key.
func (s *State) Enqueue(r Request) {
	s.init()
	shape := s.intern(r.Shape)
	s.Dequeue(r.Key)
	r.Shape = shape.Shape
	key := classKey{shape: shape.key, user: r.User, wait: r.Wait}
	i, found := slices.BinarySearchFunc(s.classes, key, compareClass)
	if !found {
		s.classes = slices.Insert(s.classes, i, &class{classKey: key})
		s.size += classSize(key)
	}
	e := newEntry(r)
	s.classes[i].add(e)
	s.waiting[r.Key] = e
	s.size += requestSize(&e.Request)
	s.noteReplica(r.Key)
}

// Dequeue takes a request out of the queue, and reports whether it was there.
func (s *State) Dequeue(key Key) bool {
	e := s.waiting[key]
	if e == nil {
		return false
	}
	delete(s.waiting, key)
	s.dropPromise(key)
	s.size -= requestSize(&e.Request)
	e.class.remove(e)
	if len(e.class.entries) == 0 {
		i, _ := slices.BinarySearchFunc(s.classes, e.class.classKey, compareClass)
		s.classes = slices.Delete(s.classes, i, i+1)
		s.size -= classSize(e.class.classKey)
	}
	s.release(e.Shape)
	s.forgetReplica(key)
	return true
}

// Request is the waiting request with a key.
func (s *State) Request(key Key) (Request, bool) {
	if e := s.waiting[key]; e != nil {
		return e.Request, true
	}
	return Request{}, false
}

// Waiting is the length of the queue.
func (s *State) Waiting() int { return len(s.waiting) }

// Requests lists the queue in order. It sorts the whole queue, so keep it out of the broker's loop.
func (s *State) Requests() []Request {
	entries := make([]*entry, 0, len(s.waiting))
	for _, c := range s.classes {
		entries = append(entries, c.entries...)
	}
	slices.SortFunc(entries, compareEntries)
	requests := make([]Request, len(entries))
	for i, e := range entries {
		requests[i] = e.Request
	}
	return requests
}

// Keys lists the replicas of a run that wait or have a lease, ascending.
func (s *State) Keys(run string) []Key {
	var keys []Key
	if s.knows(Key{Run: run}) {
		keys = append(keys, Key{Run: run})
	}
	for _, replica := range s.replicas[run] {
		keys = append(keys, Key{Run: run, Replica: replica})
	}
	return keys
}

// SetPriority changes the priority of all of a run's requests and leases.
func (s *State) SetPriority(run string, priority int) {
	for _, key := range s.Keys(run) {
		if r, ok := s.Request(key); ok {
			r.Priority = priority
			s.Enqueue(r)
		}
		if l := s.leaseByKey[key]; l != nil {
			s.editLease(l.ID, func(l *Lease) { l.Request.Priority = priority })
		}
	}
}

func (s *State) knows(key Key) bool { return s.waiting[key] != nil || s.leaseByKey[key] != nil }

// noteReplica indexes a key under its run. Replica 0, which most keys are, needs no index.
func (s *State) noteReplica(key Key) {
	if key.Replica == 0 {
		return
	}
	if i, found := slices.BinarySearch(s.replicas[key.Run], key.Replica); !found {
		s.replicas[key.Run] = slices.Insert(s.replicas[key.Run], i, key.Replica)
	}
}

func (s *State) forgetReplica(key Key) {
	i, found := slices.BinarySearch(s.replicas[key.Run], key.Replica)
	if !found || s.knows(key) {
		return
	}
	s.replicas[key.Run] = slices.Delete(s.replicas[key.Run], i, i+1)
	if len(s.replicas[key.Run]) == 0 {
		delete(s.replicas, key.Run)
	}
}
