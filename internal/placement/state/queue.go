package state

import (
	"cmp"
	"slices"

	"github.com/berth-run/berth/internal/placement"
)

// Entry is a waiting request.
type Entry struct {
	placement.Request
	SortKey SortKey
	// QueuedAt is the request's Queued, in Unix microseconds.
	QueuedAt int64
	class    *Class
}

// NewEntry makes an entry that is in no queue.
func NewEntry(r placement.Request) *Entry {
	r.Submitted, r.Queued = rounded(r.Submitted), rounded(r.Queued)
	e := &Entry{Request: r, QueuedAt: r.Queued.UnixMicro()}
	e.SortKey = SortKeyOf(&e.Request)
	return e
}

func compareEntries(a, b *Entry) int { return a.SortKey.Compare(&b.SortKey) }

// ClassKey is what the requests of a class have in common.
type ClassKey struct {
	ShapeKey string
	Owner    placement.Owner
	Wait     bool
	// SweepID keeps a sweep's requests apart, since its max_running bars no others.
	SweepID string
}

// ClassKeyOf is the key of a request's class, given that of its shape.
func ClassKeyOf(r *placement.Request, shapeKey string) ClassKey {
	return ClassKey{ShapeKey: shapeKey, Owner: r.Owner(), Wait: r.Wait, SweepID: r.SweepID()}
}

// Class is the waiting requests that differ only in their place in the queue. When one does not fit,
// neither do those behind it, so a pass need not look at them.
type Class struct {
	ClassKey
	// Entries are in queue order.
	Entries []*Entry
	// QueuedAt holds the entries' Queued times, ascending.
	QueuedAt []int64
}

func compareClass(c *Class, key ClassKey) int {
	return cmp.Or(cmp.Compare(c.ShapeKey, key.ShapeKey), cmp.Compare(c.Owner.Project, key.Owner.Project),
		cmp.Compare(c.Owner.User, key.Owner.User), cmp.Compare(flag(c.Wait), flag(key.Wait)), cmp.Compare(c.SweepID, key.SweepID))
}

func (c *Class) add(e *Entry) {
	e.class = c
	i, _ := slices.BinarySearchFunc(c.Entries, e, compareEntries)
	c.Entries = slices.Insert(c.Entries, i, e)
	i, _ = slices.BinarySearch(c.QueuedAt, e.QueuedAt+1)
	c.QueuedAt = slices.Insert(c.QueuedAt, i, e.QueuedAt)
}

func (c *Class) remove(e *Entry) {
	i, _ := slices.BinarySearchFunc(c.Entries, e, compareEntries)
	c.Entries = without(c.Entries, i)
	i, _ = slices.BinarySearch(c.QueuedAt, e.QueuedAt)
	c.QueuedAt = without(c.QueuedAt, i)
}

// without deletes an element. Taking the head, as a queue mostly does, moves nothing.
func without[T comparable](list []T, i int) []T {
	if i == 0 {
		clear(list[:1])
		return list[1:]
	}
	return slices.Delete(list, i, i+1)
}

// Enqueue adds a request to the queue, in place of any with its key.
func (s *State) Enqueue(r placement.Request) {
	s.init()
	shape := s.intern(r.Shape)
	s.Dequeue(r.Key)
	r.Shape = shape.Shape
	key := ClassKeyOf(&r, shape.Digest)
	i, found := slices.BinarySearchFunc(s.classes, key, compareClass)
	if !found {
		s.classes = slices.Insert(s.classes, i, &Class{ClassKey: key})
		s.size += classSize(key)
	}
	e := NewEntry(r)
	s.classes[i].add(e)
	s.waiting[r.Key] = e
	s.size += requestSize(&e.Request)
	s.noteReplica(r.Key)
}

// Dequeue takes a request out of the queue, and reports whether it was there.
func (s *State) Dequeue(key placement.Key) bool {
	e := s.waiting[key]
	if e == nil {
		return false
	}
	delete(s.waiting, key)
	s.dropNomination(key)
	s.size -= requestSize(&e.Request)
	e.class.remove(e)
	if len(e.class.Entries) == 0 {
		i, _ := slices.BinarySearchFunc(s.classes, e.class.ClassKey, compareClass)
		s.classes = slices.Delete(s.classes, i, i+1)
		s.size -= classSize(e.class.ClassKey)
	}
	s.release(e.Shape)
	s.forgetReplica(key)
	return true
}

// Request is the waiting request with a key.
func (s *State) Request(key placement.Key) (placement.Request, bool) {
	if e := s.waiting[key]; e != nil {
		return e.Request, true
	}
	return placement.Request{}, false
}

// Waiting is the length of the queue.
func (s *State) Waiting() int { return len(s.waiting) }

// Requests lists the queue in order. It sorts the whole queue, so keep it out of the broker's loop.
func (s *State) Requests() []placement.Request {
	entries := s.entries()
	slices.SortFunc(entries, compareEntries)
	return requestsOf(entries)
}

func (s *State) entries() []*Entry {
	entries := make([]*Entry, 0, len(s.waiting))
	for _, c := range s.classes {
		entries = append(entries, c.Entries...)
	}
	return entries
}

func requestsOf(entries []*Entry) []placement.Request {
	requests := make([]placement.Request, len(entries))
	for i, e := range entries {
		requests[i] = e.Request
	}
	return requests
}

// Head lists the first n requests of the queue in order. Its cost does not grow with those behind them.
func (s *State) Head(n int) []placement.Request {
	var first []*Entry
	for _, c := range s.classes {
		for _, e := range c.Entries {
			if len(first) == n && (n == 0 || compareEntries(first[n-1], e) < 0) {
				break
			}
			i, _ := slices.BinarySearchFunc(first, e, compareEntries)
			first = slices.Insert(first[:min(len(first), n-1)], i, e)
		}
	}
	return requestsOf(first)
}

// Position is the place that an entry has or would have in the queue, counted from 1.
func (s *State) Position(e *Entry) int {
	position := 1
	for _, c := range s.classes {
		ahead, _ := slices.BinarySearchFunc(c.Entries, e, compareEntries)
		position += ahead
	}
	return position
}

// Classes lists the classes of the queue. Those of one shape are next to each other.
func (s *State) Classes() []*Class { return s.classes }
