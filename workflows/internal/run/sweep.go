package run

import (
	"fmt"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
)

// A sweep's workflow has one replica, whose request stands for all the points that have yet to start. It is never granted
// anything: the broker starts each point as a run of its own. So the workflow only passes on stops and holds, and waits for the end.

// sweepState is what a sweep has passed on to its points, and what it last saw of them.
type sweepState struct {
	Closed      bool               `json:"closed,omitempty"`
	Stop        wire.StopRun       `json:"stop,omitzero"`
	HoldVersion int                `json:"hold_version,omitempty"`
	Progress    wire.SweepProgress `json:"progress,omitzero"`
}

// over reports whether no point is active and none will start.
func (s *sweepState) over() bool {
	return !s.Progress.Active && (s.Closed || s.Progress.Total > 0 && s.Progress.Started == s.Progress.Total)
}

// superviseSweep has the points told what they have not been, and otherwise looks at them when that is due.
func (r *run) superviseSweep() {
	next := sweepState{Closed: len(r.Replicas) == 0, HoldVersion: r.in.Hold.Version}
	order := wire.SweepOrder{RunID: r.in.ID, Close: next.Closed, PassHold: next.HoldVersion != r.Sweep.HoldVersion}
	if r.Stop != nil {
		if next.Stop = *r.Stop; next.Stop != r.Sweep.Stop {
			order.Stop = next.Stop
		}
	}
	if next.Closed != r.Sweep.Closed || order.PassHold || next.Stop != r.Sweep.Stop || !next.Closed && r.due(r.Replicas[0].deadline()) {
		r.lookout.current = false
	}
	look(r, "how its points stand", wire.SuperviseSweep, order, func(progress wire.SweepProgress) {
		next.Progress = progress
		r.Sweep = next
		r.onProgress(progress)
	})
}

func (r *run) onProgress(progress wire.SweepProgress) {
	if progress.TooManyFailed {
		r.onStop(wire.StopRun{Reason: api.ReasonSweepStopped, Message: "The sweep has reached its max_failures"})
	}
	if len(r.Replicas) == 0 {
		return
	}
	rep := r.Replicas[0]
	r.renewDeadline(rep, time.UnixMicro(progress.WaitingSince).UTC())
	switch {
	case r.Sweep.over():
		rep.Halt = &wire.RunResult{Reason: api.ReasonAllJobsDone}
	case progress.Started == progress.Total:
		rep.Deadline = time.Time{}
	case r.due(rep.deadline()):
		rep.Halt = &wire.RunResult{
			Reason:  api.ReasonRetryLimit,
			Message: "The next point did not start within " + rep.Terms.WaitLimit().String() + "; raise retry.duration, or remove it, to wait longer",
		}
	}
}

// renewDeadline counts a sweep's wait from its last progress. That is done when the deadline has come, and before a hold postpones it.
func (r *run) renewDeadline(rep *replica, since time.Time) {
	if rep.Phase == held && since.After(rep.HeldAt) {
		since = rep.HeldAt
	}
	renewed := since.Add(rep.Terms.WaitLimit().Std())
	if !rep.Deadline.IsZero() && renewed.After(rep.Deadline) && (r.due(rep.deadline()) || rep.Phase == held && r.changed("renew-when-held")) {
		rep.Deadline = renewed
	}
}

// sweepResult is how a sweep has ended. The run's Result says why its request left the queue.
func (r *run) sweepResult() wire.RunResult {
	p := r.Sweep.Progress
	switch {
	case p.Done == p.Total:
		return wire.RunResult{Reason: api.ReasonAllJobsDone}
	case r.stoppedByUser():
		return wire.RunResult(*r.Stop)
	}
	message := fmt.Sprintf("%d of %d points failed", p.Failed, p.Total)
	if stopped := p.Total - p.Done - p.Failed; stopped > 0 {
		message += fmt.Sprintf(", and %d did not finish", stopped)
	}
	if r.Result.Message != "" {
		message += ". " + r.Result.Message
	}
	return wire.RunResult{Reason: api.ReasonPointsFailed, Message: message}
}

// closedStanding is that of a sweep which starts no more points, and waits for those that it has.
func (r *run) closedStanding() wire.Standing {
	if r.Stop != nil {
		return wire.Standing{Status: api.RunTerminating}
	}
	return wire.Standing{Status: api.RunPending, Message: r.Result.Message}
}

// beginPoint gives a point the state that a run has once its first request is granted.
func (r *run) beginPoint() {
	r.Admitted, r.Admission, r.Triggered, r.Reported.Status = true, nil, r.in.Submitted, api.RunProvisioning
	if grant := r.in.Grant; grant != nil {
		rep := &replica{Terms: r.in.Terms.OfReplica(), Phase: queued, Seq: grant.Seq, Queued: r.Now()}
		rep.waitFrom(r.Now())
		r.Replicas, r.NextReplica, r.in.Grant = []*replica{rep}, 1, nil
		r.onGrant(*grant)
	}
}
