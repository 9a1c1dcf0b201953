package placement

import "time"

// Waiter is one line of the queue.
type Waiter struct {
	Request Request
	Code    Code
	// Message is one sentence.
	Message string
}

// List is the whole queue in order, and the holds that it makes.
func List(s *State, now time.Time) ([]Waiter, []Hold) {
	p := newPass(s, now, Unlimited)
	list := make([]Waiter, 0, s.Waiting())
	p.observe = func(c *cursor, e *entry, out *outcome) {
		w := Waiter{Request: e.Request}
		switch out.result {
		case gotNothing:
			v := p.diagnose(c, out.renting)
			w.Code, w.Message = v.code, v.summary
		case gotReservation:
			w.Code, w.Message = CodeBusy, out.describeReservation()
			if s := out.chosen[0].host.site; p.prospectsAt(c.shape, s).scattered {
				w.Code = CodeFragmented
			}
		default:
			w.Code, w.Message = out.describe()
		}
		list = append(list, w)
	}
	p.walk(nil)
	return list, p.plan.Holds
}
