package planner

import (
	"container/heap"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// Cursor walks one class.
type Cursor struct {
	*state.Class
	Shape *ShapeView
	next  int
	// sortKey is the next entry's, kept here to spare the heap from following pointers.
	sortKey state.SortKey
	// failed holds the failures that were down to its owner's limits. The shape holds the others.
	failed failures
	// diagnoses are those made so far, one for each reason for not renting.
	diagnoses []Diagnosis
}

func (c *Cursor) entry() *state.Entry { return c.Entries[c.next] }

func (c *Cursor) moveTo(next int) { c.next, c.sortKey = next, c.Entries[next].SortKey }

// cursors merge the classes into queue order.
type cursors []*Cursor

func (q cursors) Len() int      { return len(q) }
func (q cursors) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *cursors) Push(c any)   { *q = append(*q, c.(*Cursor)) }

func (q cursors) Less(i, j int) bool { return q[i].sortKey.Compare(&q[j].sortKey) < 0 }

func (q *cursors) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (p *Pass) openQueue() {
	all := make([]Cursor, len(p.State.Classes()))
	p.queue = make(cursors, len(all))
	var shape *ShapeView
	for i, c := range p.State.Classes() {
		if shape == nil || shape.Digest != c.ShapeKey {
			shape = p.viewOf(p.State.ShapeEntry(c.Entries[0].Shape))
			p.shapes = append(p.shapes, shape)
		}
		shape.waiting += len(c.Entries)
		all[i] = Cursor{Class: c, Shape: shape}
		all[i].moveTo(0)
		p.queue[i] = &all[i]
	}
	heap.Init(&p.queue)
}

// moveOn takes the first cursor to the entry at an index, or drops it if its class has no more.
func (p *Pass) moveOn(next int) {
	if c := p.queue[0]; next < len(c.Entries) {
		c.moveTo(next)
		heap.Fix(&p.queue, 0)
	} else {
		heap.Pop(&p.queue)
	}
}

// nextHopeful is the index of the next entry that could fare better than one that got nothing. Only
// having waited longer can help it, to reserve or to rent.
func (p *Pass) nextHopeful(c *Cursor) int {
	cutoff := int64(-1 << 63)
	for _, f := range c.Shape.AllowedFleets {
		if c.MayReserveIn(f) {
			cutoff = max(cutoff, p.ripeBefore(c, f.ReserveAfter.Microseconds()))
		}
	}
	if len(c.Shape.RentIn) > 0 && !c.knownToFail(stepRent) {
		cutoff = max(cutoff, p.ripeBefore(c, c.Shape.RentAfter.Microseconds()))
	}
	if c.QueuedAt[0] <= cutoff {
		for i := c.next + 1; i < len(c.Entries); i++ {
			if c.Entries[i].QueuedAt <= cutoff {
				return i
			}
		}
	}
	return len(c.Entries)
}

// ripeBefore is the latest that an entry can have been queued and have waited so long by now. It asks for
// a check when the next one has.
func (p *Pass) ripeBefore(c *Cursor, wait int64) int64 {
	cutoff := p.Now - wait
	if i, _ := slices.BinarySearch(c.QueuedAt, cutoff+1); i < len(c.QueuedAt) {
		p.checkAt(c.QueuedAt[i] + wait)
	}
	return cutoff
}

// CursorFor is a cursor for an entry alone, which shares what the pass learns about its shape. Quotes, unless
// nil, take the place of the shape's.
func (p *Pass) CursorFor(e *state.Entry, quotes []placement.Quote) *Cursor {
	key := e.Shape.Key()
	c := &Cursor{Class: &state.Class{ClassKey: state.ClassKey{ShapeKey: key, Owner: e.Owner(), Wait: e.Wait}}}
	if i := slices.IndexFunc(p.shapes, func(v *ShapeView) bool { return v.Digest == key }); i >= 0 {
		c.Shape = p.shapes[i]
	} else {
		c.Shape = p.viewOf(&state.ShapeEntry{Shape: e.Shape, Digest: key})
	}
	if quotes != nil {
		c.Shape.ShapeEntry = &state.ShapeEntry{Shape: c.Shape.Shape, Digest: key, Quotes: &state.QuoteList{At: placement.TimeOf(p.Now), Quotes: quotes}}
	}
	return c
}
