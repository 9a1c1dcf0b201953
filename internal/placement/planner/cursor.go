package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// Cursor walks one class.
type Cursor struct {
	*state.Class
	Shape *ShapeView
	next  int
	// pointsServed counts those of the next entry, if that is a sweep's.
	pointsServed int
	// sortKey is the next entry's, kept here to spare the heap from following pointers.
	sortKey state.SortKey
	// failed holds the failures that were down to its owner's limits. The shape holds the others.
	failed failures
	// diagnoses are those made so far, one for each reason for not renting.
	diagnoses []Diagnosis
}

func (c *Cursor) entry() *state.Entry { return c.Entries[c.next] }

func (c *Cursor) moveTo(next int) {
	if next != c.next {
		c.pointsServed = 0
	}
	c.next, c.sortKey = next, c.Entries[next].SortKey
}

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
	if p.State.Sharing().Fair() {
		p.accounts, p.recentUse = map[placement.Owner]*account{}, RecentUse(p.State, placement.TimeOf(p.Now))
	}
	all := make([]Cursor, len(p.State.Classes()))
	queued := make([]*Cursor, len(all))
	var shape *ShapeView
	for i, c := range p.State.Classes() {
		if i == 0 || all[i-1].ShapeKey != c.ShapeKey {
			shape = p.sharedViewOf(p.State.ShapeEntry(c.Entries[0].Shape))
		}
		shape.waiting += p.wanting(c)
		all[i] = Cursor{Class: c, Shape: shape}
		all[i].moveTo(0)
		queued[i] = &all[i]
	}
	p.enqueue(queued...)
}

// nextWorthTrying is the index of the next entry that could fare better than one that got nothing. Only
// having waited longer can help it, to reserve or to rent.
func (p *Pass) nextWorthTrying(c *Cursor) int {
	cutoff := int64(-1 << 63)
	for _, f := range c.Shape.AllowedFleets {
		if c.MayReserveIn(f) {
			cutoff = max(cutoff, p.waitCutoff(c, f.ReserveAfter.Microseconds()))
		}
	}
	if len(c.Shape.RentIn) > 0 && !c.knownToFail(stepRent) {
		cutoff = max(cutoff, p.waitCutoff(c, c.Shape.RentAfter.Microseconds()))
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

// waitCutoff is the latest that an entry can have been queued and have waited so long by now. It asks for
// a check when the next one has.
func (p *Pass) waitCutoff(c *Cursor, wait int64) int64 {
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
	c := &Cursor{Class: &state.Class{ClassKey: state.ClassKeyOf(&e.Request, key), Entries: []*state.Entry{e}}}
	c.moveTo(0)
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
