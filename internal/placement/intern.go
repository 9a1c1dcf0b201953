package placement

import (
	"cmp"
	"slices"
	"time"
)

// shapeEntry is the one copy of a shape that all its requests and leases share.
type shapeEntry struct {
	*Shape
	key    string
	users  int
	quotes *quoteList
	size   int
}

type quoteList struct {
	At     time.Time `json:"at"`
	Quotes []Quote   `json:"quotes,omitempty"`
	size   int
}

func (s *State) findShape(key string) (int, bool) {
	return slices.BinarySearchFunc(s.shapes, key, func(e *shapeEntry, key string) int { return cmp.Compare(e.key, key) })
}

// intern counts one more user of a shape. Each call is paired with a release.
func (s *State) intern(shape *Shape) *shapeEntry {
	e := s.shapeByAddr[shape]
	if e == nil {
		encoded := encode(shape)
		key := digest(encoded)
		i, found := s.findShape(key)
		if !found {
			s.shapes = slices.Insert(s.shapes, i, &shapeEntry{Shape: shape, key: key, size: len(encoded) + len(`{"shape":},`)})
			s.shapeByAddr[shape] = s.shapes[i]
			s.size += s.shapes[i].size
		}
		e = s.shapes[i]
	}
	e.users++
	return e
}

func (s *State) release(shape *Shape) {
	e := s.shapeByAddr[shape]
	if e.users--; e.users > 0 {
		return
	}
	s.putQuotes(e, nil)
	i, _ := s.findShape(e.key)
	s.shapes = slices.Delete(s.shapes, i, i+1)
	delete(s.shapeByAddr, shape)
	s.size -= e.size
}

// SetQuotes records a shape's offers, best first. Those of a shape that nothing uses are dropped.
func (s *State) SetQuotes(shapeKey string, quotes []Quote, now time.Time) {
	if i, found := s.findShape(shapeKey); found {
		s.putQuotes(s.shapes[i], &quoteList{At: rounded(now), Quotes: quotes})
	}
}

// DropQuotes forgets all quotes, for when backends change or no plan wants any.
func (s *State) DropQuotes() {
	for _, e := range s.shapes {
		s.putQuotes(e, nil)
	}
}

func (s *State) putQuotes(e *shapeEntry, list *quoteList) {
	if e.quotes != nil {
		s.size -= e.quotes.size
	}
	e.quotes = list
	if list != nil {
		list.size = jsonSize(list) + len(`,"quotes":`)
		s.size += list.size
	}
}
