package run

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows/internal/call"
)

// leastGrace is what a job has after its SIGINT, even if its requests have taken all of its stop_duration.
const leastGrace = spec.Duration(10 * time.Second)

// drain is a job's time between leaving traffic and being told to stop.
type drain struct {
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended,omitzero"`

	abandon workflow.CancelFunc
	// grace is the one that the activity in flight was given.
	grace spec.Duration
}

func (d *drain) detach() {
	if d != nil && d.abandon != nil {
		d.abandon()
		d.abandon = nil
	}
}

// drainJob lets a service's requests finish before its job is stopped. Once they have, it returns what is left of the grace.
func (r *run) drainJob(rep *replica, rank int, grace spec.Duration) (left spec.Duration, drained bool) {
	job := rep.Attempt.Jobs[rank]
	if !rep.Terms.Drains || grace == 0 {
		job.Drain.detach()
		return grace, true
	}
	if job.Drain == nil {
		job.Drain = &drain{Began: r.Now()}
	}
	d := job.Drain
	switch {
	case !d.Ended.IsZero() && grace.IsOff():
		return grace, true
	case !d.Ended.IsZero():
		return max(grace-spec.Duration(d.Ended.Sub(d.Began).Truncate(time.Second)), min(grace, leastGrace)), true
	case d.abandon != nil && d.grace == grace:
		return 0, false
	}
	if d.detach(); r.stopsInFlight >= maxStopsInFlight {
		return 0, false
	}
	order := wire.DrainOrder{JobRef: r.jobRef(rep, rank), Until: d.Began.Add(grace.Std()), Retired: rep.Retired}
	done := count(&r.stopsInFlight, 1)
	abandon := call.Start(r.Loop, r.watchOptions("its requests, within "+grace.String()), wire.DrainJob, order, func(_ wire.None, err error) {
		done()
		if d.abandon, d.Ended = nil, r.Now(); err != nil {
			r.failure = err
		}
	})
	d.grace, d.abandon = grace, func() {
		abandon()
		done()
	}
	return 0, false
}
