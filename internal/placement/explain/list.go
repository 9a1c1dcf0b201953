package explain

import (
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
)

// Waiter is one line of the queue.
type Waiter struct {
	Request placement.Request
	Code    planner.Code
	// Message is one sentence.
	Message string
}

// List is the whole queue in order, and the holds that it makes.
func List(s *state.State, now time.Time) ([]Waiter, []planner.Hold) {
	p := planner.NewPass(s, now, placement.Unlimited, Summary)
	list := make([]Waiter, 0, s.Waiting())
	p.Observe = func(c *planner.Cursor, e *state.Entry, out *planner.Outcome) {
		w := Waiter{Request: e.Request}
		switch out.Result {
		case planner.GotNothing:
			d := p.Diagnose(c, out.RentBarrier)
			w.Code, w.Message = d.Code, d.Summary
		case planner.GotReservation:
			w.Code, w.Message = planner.CodeBusy, describeReservation(out)
			if p.Fragmented(c, out.Chosen[0].Host.Site) {
				w.Code = planner.CodeFragmented
			}
		default:
			w.Code, w.Message = describeOutcome(e, out)
		}
		list = append(list, w)
	}
	p.Walk(nil)
	if planner.Reorders(s) {
		byKey := make(map[placement.Key]Waiter, len(list))
		for _, w := range list {
			byKey[w.Request.Key] = w
		}
		for i, e := range planner.Order(s, now) {
			list[i] = byKey[e.Key]
		}
	}
	return list, p.Plan.Holds
}
