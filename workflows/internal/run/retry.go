package run

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

const (
	firstBackoff = time.Second
	lastBackoff  = 5 * time.Minute
	// steadyAfter is how long an attempt must run to reset the backoff.
	steadyAfter = 10 * time.Minute
	// keepLeaseUnder is the backoff below which a crashed job keeps its blocks.
	keepLeaseUnder = 30 * time.Second

	firstRepeat = time.Hour
	lastRepeat  = 24 * time.Hour
)

// conclude decides what follows an attempt whose jobs have all ended.
func (r *run) conclude(rep *replica) {
	a := rep.Attempt
	rep.Attempt = nil
	ran := slices.ContainsFunc(a.Jobs, func(j *job) bool { return j.Outcome.Ran }) &&
		!slices.ContainsFunc(a.Jobs, func(j *job) bool { return j.Outcome.Ending == wire.StartFailed })
	unbegun := a.Cause == faulted && !slices.ContainsFunc(a.Jobs, func(j *job) bool { return j.Outcome.Ran })
	if ran {
		rep.waitFrom(r.Now())
		rep.Excused = false
	} else if unbegun {
		rep.excuse(r.Now())
	} else if !rep.Patient {
		rep.waitFrom(rep.Queued)
	}
	if !ran && a.Cause == interrupted && r.changed("set-up-pauses") {
		rep.discount(a.Launched, r.Now())
	}
	switch {
	case a.Cause == "" || a.Cause == succeeded:
		r.end(rep, wire.RunResult{Reason: api.ReasonAllJobsDone})
	case rep.Halt != nil:
		r.end(rep, *rep.Halt)
	case a.Cause == errored:
		r.afterError(rep, a)
	case a.Cause == timedOut:
		r.afterTimeLimit(rep, a.Message)
	case unbegun:
		r.replicaEvent(rep, fmt.Sprintf("Attempt %d could not begin, and the run has its place in the queue again. %s", rep.Attempts, a.Message))
		r.request(rep)
	case rep.survives(a.Cause):
		r.replicaEvent(rep, fmt.Sprintf("Attempt %d was interrupted, and the run is queued again. %s", rep.Attempts, a.Message))
		r.request(rep)
	default:
		r.end(rep, wire.RunResult{Reason: api.ReasonInterrupted, Message: a.Message})
	}
}

// survives reports whether it queues again after an eviction, a lost host or a host's fault.
func (rep *replica) survives(why cause) bool {
	retry := rep.Terms.Retry
	return retry.Has(spec.RetryInterruption) || rep.madeWay() || (why == lost || why == faulted) && retry.Has(spec.RetryError)
}

// triesAgain reports whether another attempt is to follow the one whose files are being saved. For a replica
// that keeps its blocks meanwhile, it foretells what conclude will decide.
func (r *run) triesAgain() bool {
	return slices.ContainsFunc(r.Replicas, func(rep *replica) bool {
		switch a := rep.Attempt; {
		case a == nil:
			return true
		case a.Cause == succeeded, rep.Halt != nil:
			return false
		case a.Cause == errored:
			return rep.Terms.Retry.Has(spec.RetryError) && !rep.outOfAttempts(rep.Errors+1)
		case a.Cause == timedOut:
			return !rep.outOfAttempts(rep.Errors + 1)
		default:
			return rep.survives(a.Cause)
		}
	})
}

func (r *run) afterError(rep *replica, a *attempt) {
	retry, message := rep.Terms.Retry, a.Message
	rep.Errors++
	switch {
	case !retry.Has(spec.RetryError) && !a.Unhealthy:
		r.end(rep, wire.RunResult{Reason: api.ReasonJobFailed, Message: message})
	case rep.outOfAttempts(rep.Errors):
		r.endOutOfAttempts(rep, message)
	default:
		delay := r.jitter(rep, doubled(firstBackoff, rep.Streak, lastBackoff))
		rep.Streak++
		r.backOff(rep, delay, note{api.WhyBackoff, fmt.Sprintf("Attempt %d failed. %s", rep.Attempts, message)})
		r.replicaEvent(rep, fmt.Sprintf("Retrying in %s", delay.Round(100*time.Millisecond)))
		if delay >= keepLeaseUnder {
			r.release(rep)
		}
	}
}

// afterTimeLimit sends the run to the back of its priority, so that runs which take turns at a limit really do.
func (r *run) afterTimeLimit(rep *replica, message string) {
	if rep.Errors++; rep.outOfAttempts(rep.Errors) {
		r.endOutOfAttempts(rep, message)
		return
	}
	rep.Since = r.Now()
	r.replicaEvent(rep, fmt.Sprintf("Attempt %d reached its time limit, and the run is queued again. %s", rep.Attempts, message))
	r.request(rep)
}

func (rep *replica) outOfAttempts(errors int) bool {
	return rep.Terms.Retry != nil && rep.Terms.Retry.MaxAttempts > 0 && errors >= rep.Terms.Retry.MaxAttempts
}

func (r *run) endOutOfAttempts(rep *replica, message string) {
	r.end(rep, wire.RunResult{
		Reason: api.ReasonRetryLimit, Message: fmt.Sprintf("%s. That was the last of its %d attempts", message, rep.Terms.Retry.MaxAttempts),
	})
}

func (r *run) backOff(rep *replica, delay time.Duration, why note) {
	rep.Phase, rep.RetryAt, rep.Note = backingOff, r.Now().Add(delay), why
}

func repeatDelay(repeats int) time.Duration { return doubled(firstRepeat, repeats, lastRepeat) }

func doubled(first time.Duration, times int, limit time.Duration) time.Duration {
	return min(first<<min(times, 16), limit)
}

// jitter takes up to a fifth off a delay. It hashes the run's identity, so it replays without a marker.
func (r *run) jitter(rep *replica, delay time.Duration) time.Duration {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(strconv.Itoa(rep.Number+rep.Attempts+rep.Repeats) + r.in.ID)) // never fails
	return (delay - delay/5*time.Duration(hash.Sum64()%1000)/1000).Truncate(time.Millisecond)
}
