package run

import (
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
)

func (r *run) onHold(hold wire.Hold) {
	if hold.Version <= r.in.Hold.Version {
		return
	}
	event := "Released"
	if hold.Held {
		event = "Held"
	}
	if hold.By != "" {
		event += " by " + hold.By
	}
	r.event(event)
	r.in.Hold = wire.Hold{Held: hold.Held, Version: hold.Version}
	// A hold that this release has overtaken may have taken a sweep out of the queue, so it asks afresh in any case.
	for _, rep := range r.Replicas {
		if rep.Terms.Sweep && rep.Phase == queued {
			r.park(rep)
		}
	}
}

// park takes a replica that has no job out of the queue. It keeps its place, which follows from its submission.
func (r *run) park(rep *replica) {
	rep.resume(r.Now())
	r.release(rep)
	rep.Phase, rep.HeldAt, rep.Note = held, r.Now(), note{api.WhyHeld, "It is held, and keeps its place in the queue until it is released"}
}

// unpark puts it back. The time for which it was held does not count towards retry.duration.
func (r *run) unpark(rep *replica) {
	if rep.Patient {
		rep.discount(rep.HeldAt, r.Now())
	} else {
		rep.waitFrom(r.Now())
	}
	rep.HeldAt = time.Time{}
	r.request(rep)
}
