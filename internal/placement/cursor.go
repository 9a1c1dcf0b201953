package placement

import (
	"container/heap"
	"iter"
	"slices"
)

// step is a way of serving a request. Once one has failed for a shape it fails for the rest of the pass,
// since a pass only uses things up.
type step uint8

const (
	stepPlace step = 1 << iota
	stepPreempt
	stepRent
	stepReplace
)

// failures are what a pass need not try again.
type failures struct {
	steps step
	// reserve are the fleets in which it cannot reserve.
	reserve []*fleetView
	// renting is why stepRent failed.
	renting renting
}

// shapeView is a shape as one pass sees it.
type shapeView struct {
	*shapeEntry
	nodes, gpus int
	// waiting is how many requests have it.
	waiting int
	// end is when a run that started now would be gone.
	end int64
	// fleets are those that it may use, and rentIn those in which it may rent.
	fleets, rentIn []*fleetView
	// open seats have room now, coming ones are on hosts that are booting or ready, and all are on any host.
	open, coming, all seatings
	failed            failures
	// couldReserve are the fleets in which it could, once it has waited. If that changes, one check is wasted.
	couldReserve []*fleetView
	// wanted means that the plan asks for its quotes.
	wanted bool
	// noneComingAt is how many hosts there were when it last found no room on those that are booting.
	noneComingAt int
	// prospects are by site, once asked for.
	prospects []*prospects
}

func (p *pass) viewOf(e *shapeEntry) *shapeView {
	v := &shapeView{shapeEntry: e, nodes: e.Nodes(), gpus: e.minGPUs(), end: e.endIfStarted(p.now)}
	if v.nodes == 0 {
		return v
	}
	mayRent := !e.ReuseOnly && len(e.Instances) == 0 && e.RentAfter != Forever
	for _, f := range p.fleets {
		if fleetMisfit(e.Shape, &f.Fleet, len(p.fleets) == 1) != fits {
			continue
		}
		v.fleets = append(v.fleets, f)
		forbidden := f.NoHostAccess && e.Runtime.needsHostAccess()
		if mayRent && !forbidden && f.Cloud != nil && f.Cloud.Max >= v.nodes {
			v.rentIn = append(v.rentIn, f)
		}
	}
	return v
}

// cursor walks one class.
type cursor struct {
	*class
	shape *shapeView
	next  int
	// priority and submitted are the next entry's, kept here to spare the heap from following pointers.
	priority  int
	submitted int64
	// failed holds the failures that were down to the user's cap. The shape holds the others.
	failed failures
	// capped means that the cap ruled something out since the present step began.
	capped bool
	// verdicts are the diagnoses made so far, by what kept the request from renting.
	verdicts []verdict
	// own is the request being explained.
	own Key
}

func (c *cursor) entry() *entry { return c.entries[c.next] }

func (c *cursor) moveTo(next int) {
	c.next, c.priority, c.submitted = next, c.entries[next].Priority, c.entries[next].submitted
}

// knownToFail begins a step.
func (c *cursor) knownToFail(s step) bool {
	c.capped = false
	return (c.failed.steps|c.shape.failed.steps)&s != 0
}

// blame is where to note that the present step failed.
func (c *cursor) blame() *failures {
	if c.capped {
		return &c.failed
	}
	return &c.shape.failed
}

func (c *cursor) fail(s step) { c.blame().steps |= s }

// withinCap reports whether the user has GPUs to spare in a fleet for the least that the shape takes.
func (c *cursor) withinCap(f *fleetView) bool {
	if f.budget(c.user) < c.shape.gpus {
		c.capped = true
		return false
	}
	return true
}

// sitesFor yields the sites that the cursor's requests may use.
func (p *pass) sitesFor(c *cursor) iter.Seq[*site] {
	return func(yield func(*site) bool) {
		for _, f := range c.shape.fleets {
			if !c.withinCap(f) {
				continue
			}
			for _, s := range f.sites {
				if len(s.hosts) >= c.shape.nodes && !yield(s) {
					return
				}
			}
		}
	}
}

// seats are the shape's seats at a site, on hosts in any status.
func (v *shapeView) seats(s *site) seating {
	return v.all.at(v.Shape, s, func(h *hostView, _ int) bool { return !h.retired })
}

// cursors merge the classes into queue order.
type cursors []*cursor

func (q cursors) Len() int      { return len(q) }
func (q cursors) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *cursors) Push(c any)   { *q = append(*q, c.(*cursor)) }

func (q cursors) Less(i, j int) bool {
	a, b := q[i], q[j]
	switch {
	case a.priority != b.priority:
		return a.priority > b.priority
	case a.submitted != b.submitted:
		return a.submitted < b.submitted
	}
	return compareEntries(a.entry(), b.entry()) < 0
}

func (q *cursors) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (p *pass) openQueue() {
	all := make([]cursor, len(p.state.classes))
	p.queue = make(cursors, len(all))
	var shape *shapeView
	for i, c := range p.state.classes {
		if shape == nil || shape.key != c.shape {
			shape = p.viewOf(p.state.shapeByAddr[c.entries[0].Shape])
			p.shapes = append(p.shapes, shape)
		}
		shape.waiting += len(c.entries)
		all[i] = cursor{class: c, shape: shape}
		all[i].moveTo(0)
		p.queue[i] = &all[i]
	}
	heap.Init(&p.queue)
}

// moveOn takes the first cursor to the entry at an index, or drops it if its class has no more.
func (p *pass) moveOn(next int) {
	if c := p.queue[0]; next < len(c.entries) {
		c.moveTo(next)
		heap.Fix(&p.queue, 0)
	} else {
		heap.Pop(&p.queue)
	}
}

// nextHopeful is the index of the next entry that could fare better than one that got nothing. Only
// having waited longer can help it, to reserve or to rent.
func (p *pass) nextHopeful(c *cursor) int {
	cutoff := int64(-1 << 63)
	for _, f := range c.shape.fleets {
		if c.mayReserveIn(f) {
			cutoff = max(cutoff, p.ripeBefore(c, f.ReserveAfter.Microseconds()))
		}
	}
	if len(c.shape.rentIn) > 0 && (c.failed.steps|c.shape.failed.steps)&stepRent == 0 {
		cutoff = max(cutoff, p.ripeBefore(c, c.shape.RentAfter.Microseconds()))
	}
	if c.queued[0] <= cutoff {
		for i := c.next + 1; i < len(c.entries); i++ {
			if c.entries[i].queued <= cutoff {
				return i
			}
		}
	}
	return len(c.entries)
}

// ripeBefore is the latest that an entry can have been queued and have waited so long by now. It asks for
// a check when the next one has.
func (p *pass) ripeBefore(c *cursor, wait int64) int64 {
	cutoff := p.now - wait
	if i, _ := slices.BinarySearch(c.queued, cutoff+1); i < len(c.queued) {
		p.checkAt(c.queued[i] + wait)
	}
	return cutoff
}
