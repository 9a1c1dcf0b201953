package planner

import "github.com/berth-run/berth/internal/placement/state"

// sweepRoom is how many more of a sweep's points may have blocks, counting those that this pass has served.
func (p *Pass) sweepRoom(e *state.Entry) int {
	if e.Sweep.MaxRunning == 0 {
		return max(e.NewPoints(), 1)
	}
	return e.Sweep.MaxRunning - p.State.PointsRunning(e.Sweep.ID) - p.pointsServed[e.Sweep.ID]
}

// countPoint notes that an entry has been served, if it is a sweep's or a point's.
func (p *Pass) countPoint(e *state.Entry) {
	if e.Sweep == nil {
		return
	}
	if p.pointsServed == nil {
		p.pointsServed = map[string]int{}
	}
	p.pointsServed[e.Sweep.ID]++
}

// wanting is how many of a class's requests and points could be served at once.
func (p *Pass) wanting(c *state.Class) int {
	wanting := len(c.Entries)
	for i := 0; c.SweepID != "" && i < len(c.Entries); i++ {
		if e := c.Entries[i]; e.NewPoints() > 0 {
			wanting += max(min(e.NewPoints(), p.sweepRoom(e)), 0) - 1
		}
	}
	return wanting
}
