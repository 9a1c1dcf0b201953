package run

import (
	"time"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// considerMoving decides, at the end of a backoff, whether the next attempt keeps its blocks. Some faults pass every
// check, so it moves if it can do so without losing its turn.
func (r *run) considerMoving(rep *replica) {
	if rep.abandonMove != nil {
		return
	}
	question := wire.MoveQuestion{Project: r.in.Project, Lease: rep.Lease.Lease, From: rep.Avoid}
	rep.abandonMove = call.Start(r.Loop, call.Brief("whether another host has room"), wire.ShouldMove, question, func(move bool, err error) {
		rep.abandonMove = nil
		switch {
		case err != nil:
			r.failure = err
		case move:
			r.request(rep)
		default:
			rep.Avoid = ""
		}
	})
}

func (rep *replica) stopConsidering() {
	if rep.abandonMove != nil {
		rep.abandonMove()
		rep.abandonMove = nil
	}
}

// excuse lets a replica that a host's fault kept from beginning wait for another. Only the first such fault renews its deadline.
func (rep *replica) excuse(now time.Time) {
	if !rep.Excused {
		rep.Excused = true
		rep.waitFrom(now)
	}
}
