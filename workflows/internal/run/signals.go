package run

import (
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// pauseLimit ends the pause of a wake that nothing follows, as when its broker was terminated.
const pauseLimit = 3 * time.Minute

func (r *run) listen() {
	call.On(r.Loop, wire.Stop, r.onStop)
	call.On(r.Loop, wire.Wake, r.onWake)
	call.On(r.Loop, wire.Grant, r.onGrant)
	call.On(r.Loop, wire.Withdrawn, r.onWithdrawn)
	call.On(r.Loop, wire.Denied, r.onDenied)
	call.On(r.Loop, wire.Evict, r.onEvict)
	call.On(r.Loop, wire.RetryNow, r.onRetryNow)
	call.On(r.Loop, wire.Reprioritise, r.onReprioritise)
	call.On(r.Loop, wire.Update, r.onUpdate)
	call.On(r.Loop, wire.Reattach, r.onReattach)
	call.On(r.Loop, wire.SetHold, r.onHold)
	call.On(r.Loop, wire.Recheck, func(wire.None) { r.lookout.current = false })
}

// addressee returns the replica whose present request a message answers. A message about an earlier
// request needs no reply, since the broker frees its lease on seeing the higher sequence number.
func (r *run) addressee(ref wire.LeaseRef) *replica {
	for _, rep := range r.Replicas {
		if rep.Number == ref.Replica && rep.Seq == ref.Seq {
			return rep
		}
	}
	return nil
}

// waiter is addressee for a replica that is still in the queue. One past its deadline takes nothing:
// a discarded workflow task may already have sent its last release.
func (r *run) waiter(ref wire.LeaseRef) *replica {
	if rep := r.addressee(ref); rep != nil && rep.Phase == queued && (rep.Terms.Sweep || !r.due(rep.deadline())) {
		return rep
	}
	return nil
}

func (r *run) onWake(ref wire.LeaseRef) {
	if rep := r.waiter(ref); rep != nil && ref.Lease > rep.Withdrawn && rep.Woken.IsZero() {
		rep.Woken = r.Now()
	}
}

func (r *run) onGrant(grant wire.Granted) {
	if rep := r.waiter(grant.LeaseRef); rep != nil {
		rep.resume(r.Now())
		rep.Phase, rep.Lease, rep.Note = preparing, &grant, note{}
		if !rep.alone() {
			for rank := range grant.Nodes {
				grant.Nodes[rank].Blocks, grant.Nodes[rank].GPUs = nil, nil
			}
		}
	}
}

func (r *run) onWithdrawn(notice wire.Notice) {
	if rep := r.waiter(notice.LeaseRef); rep != nil && notice.Lease > rep.Withdrawn {
		rep.Withdrawn = notice.Lease
		rep.resume(r.Now())
		r.replicaEvent(rep, notice.Message)
		if notice.HostFault && !rep.Patient {
			rep.excuse(r.Now())
			r.request(rep)
		}
	}
}

func (r *run) onDenied(notice wire.Notice) {
	if rep := r.waiter(notice.LeaseRef); rep != nil {
		rep.Halt = &wire.RunResult{Reason: api.ReasonNoCapacity, Message: notice.Message}
	}
}

func (r *run) onEvict(notice wire.Notice) {
	if rep := r.addressee(notice.LeaseRef); rep != nil {
		rep.Evicted, rep.EvictedBecause = notice.Message, notice.Cause
		if notice.HostFault && !rep.Patient {
			rep.excuse(r.Now())
		}
	}
}

func (r *run) onRetryNow(wire.None) {
	if !r.NextTrigger.IsZero() {
		r.NextTrigger = r.Now()
	}
	for _, rep := range r.Replicas {
		if rep.Phase == queued || rep.Phase == backingOff {
			rep.RetryAt = r.Now()
			r.replicaEvent(rep, "Asked to retry now")
		}
	}
}

func (r *run) onReprioritise(priority wire.Priority) {
	if priority.Version > r.in.Priority.Version {
		event := "Priority set to " + strconv.Itoa(priority.Value)
		if priority.By != "" {
			event += " by " + priority.By
		}
		priority.By = ""
		r.in.Priority, r.Unsent.Priority = priority, &priority
		r.event(event)
	}
}

// onStop keeps the strongest stop: an abort over a user's stop over a policy's.
func (r *run) onStop(stop wire.StopRun) {
	if stop.Reason.Status() != api.RunTerminated {
		stop.Reason = api.ReasonStoppedByUser // sent by hand, from Temporal UI
	}
	strength := func(reason api.Reason) int {
		switch reason {
		case api.ReasonAbortedByUser:
			return 2
		case api.ReasonStoppedByUser:
			return 1
		default:
			return 0
		}
	}
	if r.Stop == nil && r.in.Terms.Schedule == nil && r.collecting() && !r.triesAgain() && r.changed("late-stop") {
		r.StopCameLate = true
	}
	if r.Stop == nil || strength(stop.Reason) > strength(r.Stop.Reason) {
		r.Stop = &stop
		r.event("Stopping: " + describe(wire.RunResult(stop)))
	}
}

func (r *run) onUpdate(terms wire.Terms) {
	if terms.Revision > r.in.Terms.Revision && terms.Revision > r.Refused && (r.Admission == nil || terms.Revision > r.Admission.Terms.Revision) {
		r.Admission.abandon()
		r.Admission = &admission{Terms: terms}
	}
}

// onReattach starts every watch afresh. A cancelled activity counts as pending until its dead worker
// times out, so a large run drops its activities by continuing as new.
func (r *run) onReattach(wire.None) {
	if r.large() && r.bounded() {
		r.renew = true
		return
	}
	r.reattachCollections()
	r.lookout.reset()
	r.stopWatchingLoad()
	for _, rep := range r.Replicas {
		rep.stopConsidering()
		if rep.Attempt != nil {
			for _, job := range rep.Attempt.Jobs {
				job.detach()
			}
		}
	}
}
