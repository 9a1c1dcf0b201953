package state

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/berth-run/berth/internal/placement"
)

// The limits on a State's encoded size, in bytes. Temporal refuses a payload of over 2 MB, and a broker carries a little more than its State.
const (
	// FullSize is the size from which no request joins the queue.
	FullSize = 1_500_000
	// MaxSize leaves room above that, since a request grows when it becomes a lease, and hosts can always join.
	MaxSize = 1_800_000
	// A shape of over LargeShape is large, and all such may take MaxLargeShapes together. An ordinary one takes about 300.
	LargeShape     = 8 << 10
	MaxLargeShapes = 1_100_000
)

// Overflow lists up to limit denials that bring the State back within its limits. Requests with large shapes go first, so
// that a few of them cannot close the queue. Then go those of the arrivals that there is no room for, and only past
// MaxSize any others. In each group the latest submission goes first.
func (s *State) Overflow(arrivals []placement.Key, limit int) []placement.Denial {
	o := overflow{State: s, total: s.EncodedSize(), large: s.largeSize, limit: limit}
	if o.total <= FullSize && o.large <= MaxLargeShapes {
		return nil
	}
	o.denied, o.deniedOfClass, o.deniedOfShape = map[*Entry]bool{}, map[*Class]int{}, map[*placement.Shape]int{}
	o.deny(s.waitingWithLargeShapes(), func() bool { return o.total > FullSize || o.large > MaxLargeShapes }, func(e *Entry) string {
		return "Its lists of fleets, instances, regions, instance types or GPUs take " + strconv.Itoa(s.shapeByAddr[e.Shape].size/1000) +
			" KB, and the project's queue has no room for that now; shorten them, or submit it again when fewer such runs are active"
	})
	full := func(*Entry) string { return "The project's queue is full; submit it again when fewer runs are waiting" }
	var arrived []*Entry
	for _, key := range arrivals {
		if e := s.waiting[key]; e != nil {
			arrived = append(arrived, e)
		}
	}
	o.deny(arrived, func() bool { return o.total > FullSize }, full)
	if o.total > MaxSize {
		o.deny(s.entries(), func() bool { return o.total > MaxSize }, full)
	}
	return o.denials
}

// waitingWithLargeShapes leaves out the requests whose shape would stay in any case, for a lease or a fleet.
func (s *State) waitingWithLargeShapes() []*Entry {
	var large []*Entry
	waiting := map[*placement.Shape]int{}
	for _, c := range s.classes {
		if shape := c.Entries[0].Shape; s.shapeByAddr[shape].size > LargeShape {
			large, waiting[shape] = append(large, c.Entries...), waiting[shape]+len(c.Entries)
		}
	}
	return slices.DeleteFunc(large, func(e *Entry) bool { return waiting[e.Shape] < s.shapeByAddr[e.Shape].refs })
}

// overflow keeps count of what the State would take without the requests denied so far.
type overflow struct {
	*State
	total, large, limit int
	denials             []placement.Denial
	denied              map[*Entry]bool
	deniedOfClass       map[*Class]int
	deniedOfShape       map[*placement.Shape]int
}

func (o *overflow) deny(candidates []*Entry, tooBig func() bool, why func(*Entry) string) {
	slices.SortFunc(candidates, func(a, b *Entry) int { return cmp.Or(b.Submitted.Compare(a.Submitted), b.Key.Compare(a.Key)) })
	for _, e := range candidates {
		if !tooBig() || len(o.denials) >= o.limit {
			return
		}
		if !o.denied[e] {
			o.denials = append(o.denials, placement.Denial{Key: e.Key, Seq: e.Seq, Message: why(e)})
			o.subtract(e)
		}
	}
}

func (o *overflow) subtract(e *Entry) {
	o.denied[e] = true
	o.total -= requestSize(&e.Request)
	if o.deniedOfClass[e.class]++; o.deniedOfClass[e.class] == len(e.class.Entries) {
		o.total -= classSize(e.class.ClassKey)
	}
	shape := o.shapeByAddr[e.Shape]
	if o.deniedOfShape[e.Shape]++; o.deniedOfShape[e.Shape] == shape.refs {
		if o.total -= shape.size; shape.size > LargeShape {
			o.large -= shape.size
		}
	}
}
