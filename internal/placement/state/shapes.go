package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// ShapeEntry is the one copy of a shape that all its requests and leases share.
type ShapeEntry struct {
	*placement.Shape
	Digest string
	// Common is the key that it has in common with the same shape of a pool's other projects. It is empty outside a pool.
	Common string
	refs   int
	Quotes *QuoteList
	size   int
}

// QuoteList is the offers that were found for a shape, best first.
type QuoteList struct {
	At     time.Time
	Quotes []placement.Quote
}

func (s *State) findShape(key string) (int, bool) {
	return slices.BinarySearchFunc(s.shapes, key, func(e *ShapeEntry, key string) int { return cmp.Compare(e.Digest, key) })
}

// intern counts one more reference to a shape. Each call is paired with a release.
func (s *State) intern(shape *placement.Shape) *ShapeEntry {
	e := s.shapeByAddr[shape]
	if e == nil {
		key := shape.Key()
		i, found := s.findShape(key)
		if !found {
			s.shapes = slices.Insert(s.shapes, i, &ShapeEntry{Shape: shape, Digest: key, size: shape.EncodedSize() + len(`{"shape":},`)})
			s.shapeByAddr[shape] = s.shapes[i]
			if anyones := *shape; shape.Project != "" {
				anyones.Project = ""
				s.shapes[i].Common = anyones.Key()
			}
			s.countShape(s.shapes[i], 1)
		}
		e = s.shapes[i]
	}
	e.refs++
	return e
}

func (s *State) release(shape *placement.Shape) {
	e := s.shapeByAddr[shape]
	if e.refs--; e.refs > 0 {
		return
	}
	i, _ := s.findShape(e.Digest)
	s.shapes = slices.Delete(s.shapes, i, i+1)
	delete(s.shapeByAddr, shape)
	s.countShape(e, -1)
}

// SetQuotes records a shape's offers, best first. Those of a shape that nothing uses are dropped.
func (s *State) SetQuotes(shapeKey string, quotes []placement.Quote, now time.Time) {
	if i, found := s.findShape(shapeKey); found {
		s.shapes[i].Quotes = &QuoteList{At: rounded(now), Quotes: quotes}
	}
}

// DropQuotes forgets all quotes, for when backends change or no plan wants any.
func (s *State) DropQuotes() {
	for _, e := range s.shapes {
		e.Quotes = nil
	}
}

// Shape is the shape with a key, if anything uses it.
func (s *State) Shape(key string) (*placement.Shape, bool) {
	if i, found := s.findShape(key); found {
		return s.shapes[i].Shape, true
	}
	return nil, false
}

// ShapeEntry is the entry of a shape that the State returned.
func (s *State) ShapeEntry(shape *placement.Shape) *ShapeEntry { return s.shapeByAddr[shape] }
