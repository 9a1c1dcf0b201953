package run

import (
	"cmp"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

type phase string

const (
	queued phase = "queued"
	// preparing holds a lease while before_start hooks run.
	preparing  phase = "preparing"
	running    phase = "running"
	backingOff phase = "backing_off"
	held       phase = "held"
	over       phase = "over"
)

// replica is one copy of the run's work, with its own place in the queue, lease and retries.
type replica struct {
	Number int        `json:"number"`
	Terms  wire.Terms `json:"terms"`
	Phase  phase      `json:"phase"`
	Note   note       `json:"note,omitzero"`

	// Seq numbers its messages to the broker. Requests are odd and bare releases even, so that one
	// sent by a discarded workflow task never ties with the other.
	Seq int `json:"seq"`
	// Since takes the place of the run's submission in the queue's order, once an attempt has reached its time limit,
	// and for a replica that a rising load has added.
	Since time.Time `json:"since,omitzero"`
	// Queued is when it made its present request.
	Queued time.Time     `json:"queued"`
	Lease  *wire.Granted `json:"lease,omitempty"`
	// Evicted says why the present request's lease must be given up.
	Evicted        string                  `json:"evicted,omitempty"`
	EvictedBecause placement.EvictionCause `json:"evicted_because,omitempty"`

	// Patient says that it waits for room, until Deadline if that is set.
	Patient  bool      `json:"patient,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Woken is when provisioning began, which pauses the deadline. Withdrawn is the last lease that failed.
	Woken     time.Time `json:"woken,omitzero"`
	Withdrawn int64     `json:"withdrawn,omitempty"`
	// HeldAt is when a hold took it out of the queue, which also pauses the deadline.
	HeldAt time.Time `json:"held_at,omitzero"`
	// AwaitsFiles is set while it has blocks and waits for a collection, and is how far that time has been added to Deadline.
	AwaitsFiles time.Time `json:"awaits_files,omitzero"`
	// RetryAt is the retry timer: the end of a backoff, or the time to repeat a request.
	RetryAt time.Time `json:"retry_at,omitzero"`
	Repeats int       `json:"repeats,omitempty"`

	Attempt  *attempt `json:"attempt,omitempty"`
	Attempts int      `json:"attempts,omitempty"`
	Errors   int      `json:"errors,omitempty"`
	// Streak counts the errors since it last ran for a good while.
	Streak int `json:"streak,omitempty"`
	// Avoid is the instance on which its last attempt failed, although nothing was found against it.
	Avoid string `json:"avoid,omitempty"`
	// Excused says that a host's fault has renewed its Deadline since it last ran.
	Excused bool `json:"excused,omitempty"`
	// HookMissed is when a before_start hook was first found to have no worker.
	HookMissed time.Time `json:"hook_missed,omitzero"`

	WasReady bool `json:"was_ready,omitempty"`
	// Retired says that the service no longer needs it, so that its end is no failure.
	Retired bool `json:"retired,omitempty"`
	// Halt is set once it must end for good.
	Halt *wire.RunResult `json:"halt,omitempty"`

	abandonHooks, abandonMove workflow.CancelFunc
}

// note tells the run's owner why a replica is outside the queue.
type note struct {
	Code    api.WhyCode `json:"code,omitempty"`
	Message string      `json:"message,omitempty"`
}

// addReplica puts a new replica in the queue. One that waits does so from the given time.
func (r *run) addReplica(waits bool, since time.Time) {
	rep := &replica{Terms: r.in.Terms}
	if waits {
		rep.waitFrom(since)
	}
	r.enqueue(rep)
}

func (r *run) enqueue(rep *replica) {
	rep.Number, rep.Terms = r.NextReplica, r.in.Terms.OfReplica()
	if !rep.Terms.Service {
		rep.Attempts = r.Attempts // a schedule's attempts are numbered through
	}
	r.NextReplica++
	r.Replicas = append(r.Replicas, rep)
	r.request(rep)
}

// advanceReplicas reports whether any replica ended, which may call for another.
func (r *run) advanceReplicas() bool {
	for _, rep := range r.Replicas {
		for before := phase(""); before != rep.Phase; {
			if r.Stop != nil && (!r.StopCameLate || rep.Attempt == nil) {
				rep.Halt = (*wire.RunResult)(r.Stop)
			}
			before = rep.Phase
			r.step(rep)
		}
	}
	had := len(r.Replicas)
	r.Replicas = slices.DeleteFunc(r.Replicas, func(rep *replica) bool { return rep.Phase == over })
	return len(r.Replicas) < had
}

func (r *run) step(rep *replica) {
	if !rep.Woken.IsZero() && r.due(rep.Woken.Add(pauseLimit)) {
		rep.resume(r.Now())
	}
	rep.discount(rep.AwaitsFiles, r.Now())
	rep.AwaitsFiles = time.Time{}
	switch {
	case rep.Phase == over:
	case rep.Phase == running:
		r.drive(rep)
	case rep.Halt != nil:
		r.end(rep, *rep.Halt)
	case rep.Phase == held:
		if !r.in.Hold.Held {
			r.unpark(rep)
		}
	case r.in.Hold.Held:
		r.park(rep)
	case rep.Phase != preparing && !rep.Terms.Sweep && r.due(rep.deadline()):
		r.end(rep, rep.gaveUp())
	case rep.Evicted != "" && rep.Phase == backingOff:
		r.release(rep)
	case rep.Evicted != "": // nothing has started, so it only loses its turn
		r.request(rep)
	case rep.Phase == preparing && r.collecting():
		rep.Note = note{api.WhyCollecting, "It has its blocks, and starts once the last attempt's files are saved"}
		if !rep.Deadline.IsZero() && r.changed("set-up-pauses") {
			rep.AwaitsFiles = r.Now()
		}
	case rep.Phase == preparing:
		r.prepare(rep)
	case !r.due(rep.RetryAt):
	case rep.Phase == queued:
		r.repeatRequest(rep)
	case rep.Lease != nil && rep.Avoid != "" && len(r.Replicas) <= smallRun:
		r.considerMoving(rep)
	case rep.Lease != nil:
		rep.Phase, rep.Note = preparing, note{}
		r.Unsent.Restarted = append(r.Unsent.Restarted, rep.Lease.Lease)
	default:
		r.request(rep)
	}
}

// request joins the queue, and in the same message gives back any lease.
func (r *run) request(rep *replica) {
	rep.dropLease()
	rep.Seq += 1 + rep.Seq%2
	rep.Phase, rep.Queued, rep.Note, rep.Repeats = queued, r.Now(), note{}, 0
	r.repeatRequest(rep)
}

func (r *run) repeatRequest(rep *replica) {
	request := placement.Request{
		Key: r.key(rep), Seq: rep.Seq, Priority: r.in.Priority.Value, Submitted: cmp.Or(rep.Since, r.Triggered), Queued: rep.Queued,
		User: r.in.User, Wait: rep.Patient,
	}
	if r.Unsent.Shapes == nil {
		r.Unsent.Shapes = map[int]int{}
	}
	r.Unsent.Shapes[rep.Number] = rep.Terms.Revision
	if rep.Avoid != "" {
		if r.Unsent.Avoid == nil {
			r.Unsent.Avoid = map[int]string{}
		}
		r.Unsent.Avoid[rep.Number] = rep.Avoid
	}
	r.demand(wire.Demand{Key: request.Key, Seq: rep.Seq, Request: &request, PriorityVersion: r.in.Priority.Version})
	rep.RetryAt = r.Now().Add(r.jitter(rep, repeatDelay(rep.Repeats)))
	rep.Repeats++
}

// release gives back the lease and asks for nothing.
func (r *run) release(rep *replica) {
	rep.dropLease()
	rep.Seq += 2 - rep.Seq%2
	r.demand(wire.Demand{Key: r.key(rep), Seq: rep.Seq})
}

// end finishes a replica that has no live job.
func (r *run) end(rep *replica, result wire.RunResult) {
	if rep.Seq != wire.LastSeq {
		r.demand(wire.Demand{Key: r.key(rep), Seq: wire.LastSeq})
	}
	rep.dropLease()
	rep.Phase = over
	r.Unsent.PointFailed = rep.Terms.Point && result.Reason.Status() == api.RunFailed
	if rep.Retired {
		return
	}
	if r.Result.Reason == "" || result.Reason != api.ReasonAllJobsDone {
		r.Result = result
	}
	if rep.Terms.Generation == r.in.Terms.Generation {
		r.Spent++
	}
	if rep.Terms.Service && r.Stop == nil {
		r.replicaEvent(rep, "Ended for good: "+describe(result))
	}
}

func (r *run) key(rep *replica) placement.Key {
	return placement.Key{Run: r.in.ID, Replica: rep.Number}
}

func (rep *replica) dropLease() {
	if rep.abandonHooks != nil {
		rep.abandonHooks()
	}
	rep.stopConsidering()
	rep.Lease, rep.Evicted, rep.EvictedBecause, rep.Woken, rep.abandonHooks = nil, "", "", time.Time{}, nil
}

// reclaimGrace bounds how long a run within its quota waits for a borrower to stop.
const reclaimGrace = spec.Duration(5 * time.Minute)

// grace is the time that its jobs get to stop.
func (rep *replica) grace() spec.Duration {
	grace := rep.Terms.StopDuration
	if rep.EvictedBecause == placement.Reclaimed && (grace.IsOff() || grace > reclaimGrace) {
		return reclaimGrace
	}
	return grace
}

// madeWay reports whether it was evicted for another run. Only a preemptible one is, which then queues again whatever its retry.
func (rep *replica) madeWay() bool {
	return rep.EvictedBecause == placement.Preempted || rep.EvictedBecause == placement.Reclaimed
}

// alone reports whether the replica's one job is all that its run has. Only then do a lease's blocks and
// the hooks' env pass through the workflow. Other jobs read them from SQL, or the history would hold them once for each job.
func (rep *replica) alone() bool { return !rep.Terms.Service && len(rep.Lease.Nodes) == 1 }

// waitFrom lets the replica wait for its next start, for retry.duration from the given time.
func (rep *replica) waitFrom(since time.Time) {
	rep.Patient, rep.Deadline = true, time.Time{}
	if limit := rep.Terms.WaitLimit(); !limit.IsOff() {
		rep.Deadline = since.Add(limit.Std())
	}
}

// deadline is zero while there is none, or while it is paused.
func (rep *replica) deadline() time.Time {
	if !rep.Woken.IsZero() || rep.Phase == held {
		return time.Time{}
	}
	return rep.Deadline
}

func (rep *replica) resume(now time.Time) {
	rep.discount(rep.Woken, now)
	rep.Woken = time.Time{}
}

// discount keeps the time since a moment, if that is set, from counting towards retry.duration.
func (rep *replica) discount(since, now time.Time) {
	if !since.IsZero() && !rep.Deadline.IsZero() {
		rep.Deadline = rep.Deadline.Add(now.Sub(since))
	}
}

func (rep *replica) gaveUp() wire.RunResult {
	message := "It did not start within " + rep.Terms.WaitLimit().String() + "; raise retry.duration, or set it to off, to wait longer"
	if rep.Note.Message != "" {
		message = rep.Note.Message + ". " + message
	}
	return wire.RunResult{Reason: api.ReasonRetryLimit, Message: message}
}

func (rep *replica) alarm() alarm {
	giveUp := alarm{rep.deadline(), "retry.duration"}
	switch {
	case rep.Phase == running:
		return alarm{rep.timeLimit(), "max_duration"}
	case rep.abandonMove != nil:
		return giveUp
	case rep.Phase == backingOff:
		return giveUp.orSooner(alarm{rep.RetryAt, "backoff"})
	case rep.Phase != queued:
		return alarm{}
	case !rep.Woken.IsZero():
		return alarm{rep.Woken.Add(pauseLimit), "provisioning"}
	default:
		return giveUp.orSooner(alarm{rep.RetryAt, "retry timer, until woken"})
	}
}
