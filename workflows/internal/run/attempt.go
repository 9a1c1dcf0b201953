package run

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows/internal/call"
)

// cause is what ends an attempt.
type cause string

const (
	succeeded   cause = "succeeded"
	errored     cause = "error"
	interrupted cause = "interruption"
	lost        cause = "lost"
	halted      cause = "halted"
	// timedOut means that max_duration ran out, and that the run retries on time-limit.
	timedOut cause = "time_limit"
	// faulted means that a finding on a host explains a job's end.
	faulted cause = "fault"
)

// attempt is one try of a replica, with a job for each rank.
type attempt struct {
	Jobs     []*job            `json:"jobs"`
	Env      map[string]string `json:"env,omitempty"`
	Launched time.Time         `json:"launched"`
	// Running is when every job was known to have started.
	Running time.Time `json:"running,omitzero"`
	// Once there is a Cause, the remaining jobs are stopped.
	Cause   cause  `json:"cause,omitempty"`
	Message string `json:"message,omitempty"`
	// Over says that its jobs have ended, so that nothing changes its Cause any more.
	Over bool `json:"over,omitempty"`
	// Unhealthy says that its error is a probe's, which restarts it whatever its retry.
	Unhealthy bool `json:"unhealthy,omitempty"`
	// Together says that its ranks share an activity.
	Together bool `json:"together,omitempty"`
}

type job struct {
	Launched bool           `json:"launched,omitempty"`
	Reached  wire.Milestone `json:"reached,omitempty"`
	Outcome  wire.Outcome   `json:"outcome,omitzero"`
	// Told is the grace of a stop that its host has accepted, which the next execution need not repeat.
	Told  *spec.Duration `json:"told,omitempty"`
	Drain *drain         `json:"drain,omitempty"`

	abandonRun, abandonStop workflow.CancelFunc
	// grace is that of the last stop sent.
	grace spec.Duration
}

// detach abandons the job's activities, so that drive starts them afresh. The job itself runs on.
func (j *job) detach() {
	for _, abandon := range []workflow.CancelFunc{j.abandonRun, j.abandonStop} {
		if abandon != nil {
			abandon()
		}
	}
	j.Drain.detach()
	j.abandonRun, j.abandonStop, j.Told = nil, nil, nil
}

func (j *job) live() bool { return j.Launched && j.Reached != wire.Ended }

func (r *run) launch(rep *replica, env map[string]string) {
	rep.Attempts++
	r.Attempts = max(r.Attempts, rep.Attempts)
	rep.Phase, rep.Note, rep.HookMissed, rep.Avoid = running, note{}, time.Time{}, ""
	rep.Attempt = &attempt{Env: env, Launched: r.Now(), Together: r.runsTogether(rep)}
	for range rep.Lease.Nodes {
		rep.Attempt.Jobs = append(rep.Attempt.Jobs, &job{})
	}
}

// drive starts, watches and stops the jobs of a running replica, and concludes when none is live.
func (r *run) drive(rep *replica) {
	a := rep.Attempt
	if a.Over {
		r.finishAttempt(rep)
		return
	}
	tooLate := r.endedFirst(rep)
	if !tooLate && r.due(rep.timeLimit()) {
		if message := "It ran for its max_duration of " + rep.Terms.MaxDuration.String(); rep.Terms.Retry.Has(spec.RetryTimeLimit) {
			a.blame(timedOut, message)
		} else {
			rep.Halt = &wire.RunResult{Reason: api.ReasonMaxDuration, Message: message}
		}
	}
	switch {
	case rep.Halt != nil:
		a.blame(halted, "")
	case rep.Evicted != "" && !tooLate:
		a.blame(interrupted, rep.Evicted)
	}
	for rank, job := range a.Jobs {
		job.Launched = job.Launched || a.Cause == "" && rep.mayStart(rank)
		if !job.live() {
			continue
		}
		if job.abandonRun == nil && !a.Together {
			r.runJob(rep, rank)
		}
		if a.Cause != "" {
			r.stopJob(rep, rank)
		}
	}
	if a.Together {
		r.runGang(rep, wire.Started)
		r.runGang(rep, wire.Ended)
	}
	if !slices.ContainsFunc(a.Jobs, (*job).live) {
		r.finishAttempt(rep)
	}
}

// endedFirst reports whether a time limit or an eviction comes too late, since every job has ended by itself. A workflow
// task that was lost in a crash may have seen only those ends, and sent the last release, after which no request is heard.
func (r *run) endedFirst(rep *replica) bool {
	a := rep.Attempt
	overrules := r.due(rep.timeLimit()) || rep.Evicted != "" && (a.Cause == "" || a.Cause == errored)
	return overrules && !slices.ContainsFunc(a.Jobs, func(j *job) bool { return j.Reached != wire.Ended }) && r.changed("ended-first")
}

// blame keeps the first cause, except that a lost node explains the errors of its peers, and a finding explains both.
func (a *attempt) blame(why cause, message string) {
	if a.Cause == "" || a.Cause == errored && (why == lost || why == interrupted) ||
		why == faulted && (a.Cause == errored || a.Cause == lost || a.Cause == interrupted) {
		a.Cause, a.Message = why, message
	}
}

func (rep *replica) mayStart(rank int) bool {
	jobs := rep.Attempt.Jobs
	switch {
	case rep.Terms.StartupOrder == spec.StartupMasterFirst && rank > 0:
		return allStarted(jobs[:1])
	case rep.Terms.StartupOrder == spec.StartupWorkersFirst && rank == 0:
		return allStarted(jobs[1:])
	default:
		return true
	}
}

func allStarted(jobs []*job) bool {
	return !slices.ContainsFunc(jobs, func(j *job) bool { return j.Reached == "" })
}

func (a *attempt) allSucceeded() bool {
	return !slices.ContainsFunc(a.Jobs, func(j *job) bool { return !j.Outcome.Succeeded() })
}

// timeLimit is when max_duration runs out, which counts from the start of the commands and not of an image's pull.
func (rep *replica) timeLimit() time.Time {
	if a := rep.Attempt; a.Cause == "" && !a.Running.IsZero() && !rep.Terms.MaxDuration.IsOff() {
		return a.Running.Add(rep.Terms.MaxDuration.Std())
	}
	return time.Time{}
}

// milestone is the next thing that the workflow needs to hear of a job. For most tasks that is only its end.
func (rep *replica) milestone(j *job) wire.Milestone {
	switch {
	case j.Reached == "" && (!rep.Terms.MaxDuration.IsOff() || rep.Terms.StartupOrder != spec.StartupAny):
		return wire.Started
	case rep.Terms.Service && j.Reached != wire.Ready:
		return wire.Ready
	default:
		return wire.Ended
	}
}

func (r *run) jobRef(rep *replica, rank int) wire.JobRef {
	return wire.JobRef{RunID: r.in.ID, Replica: rep.Number, Attempt: rep.Attempts, Rank: rank}
}

func (r *run) jobOrder(rep *replica, rank int, until wire.Milestone) wire.JobOrder {
	return wire.JobOrder{JobRef: r.jobRef(rep, rank), Revision: rep.Terms.Revision, Lease: rep.Lease.Lease, Env: rep.Attempt.Env, Until: until}
}

func (r *run) runJob(rep *replica, rank int) {
	job := rep.Attempt.Jobs[rank]
	order := r.jobOrder(rep, rank, rep.milestone(job))
	if rep.alone() {
		order.Nodes, order.ReleaseOnSuccess = rep.Lease.Nodes, true
	}
	summary := fmt.Sprintf("attempt %d, rank %d on %s, until %s", rep.Attempts, rank, rep.Lease.Nodes[rank].Instance, order.Until)
	job.abandonRun = call.Start(r.Loop, r.watchOptions(summary), wire.RunJob, order, func(result wire.JobResult, err error) {
		job.abandonRun = nil
		if err != nil {
			r.failure = err
			return
		}
		r.onMilestone(rep, rank, result)
	})
}

func (r *run) onMilestone(rep *replica, rank int, result wire.JobResult) {
	a := rep.Attempt
	if result.Reached == wire.Unhealthy {
		if a.Cause == "" {
			a.Cause, a.Message, a.Unhealthy = errored, result.Outcome.Message, true
			r.replicaEvent(rep, "Restarting. "+a.Message)
		}
		return
	}
	job := a.Jobs[rank]
	job.Reached, job.Outcome = result.Reached, result.Outcome
	if result.Lasted >= steadyAfter {
		rep.Streak = 0
	}
	if a.Running.IsZero() && allStarted(a.Jobs) {
		a.Running = r.Now()
	}
	switch {
	case result.Reached == wire.Ready:
		rep.WasReady = true
	case result.Released: // it finished before any stop or eviction reached it
		rep.Seq, a.Cause = wire.LastSeq, succeeded
		job.detach()
	case result.Reached == wire.Ended:
		job.detach()
		if why := rep.causeOf(rank); why != "" {
			if a.Cause == "" && result.Outcome.HostSound {
				rep.Avoid = rep.Lease.Nodes[rank].InstanceID
			}
			a.blame(why, rep.explain(rank))
		}
		job.Outcome.Message = "" // the attempt keeps the one that matters
	}
}

// causeOf is what one job's end means for the attempt: nothing, if the others may go on.
func (rep *replica) causeOf(rank int) cause {
	outcome := rep.Attempt.Jobs[rank].Outcome
	switch {
	case outcome.Ending == wire.Reclaimed:
		return interrupted
	case outcome.Fault != "":
		return faulted
	case outcome.Ending == wire.Lost, outcome.Ending == wire.Stopped && rep.Attempt.Cause == "":
		return lost
	case outcome.Ending == wire.Stopped:
		return ""
	case !outcome.Succeeded(), rep.Terms.Service && rep.Terms.Retry.Has(spec.RetryError): // a service is not meant to end
		return errored
	case rank == 0 && rep.Terms.StopCriteria == spec.StopMasterDone:
		return succeeded
	default:
		return ""
	}
}

func (rep *replica) explain(rank int) string {
	message := rep.Attempt.Jobs[rank].Outcome.Message
	if len(rep.Attempt.Jobs) > 1 {
		return fmt.Sprintf("Rank %d: %s", rank, message)
	}
	return message
}

func (r *run) stopJob(rep *replica, rank int) {
	job, grace := rep.Attempt.Jobs[rank], rep.grace()
	if rep.Halt != nil && rep.Halt.Reason == api.ReasonAbortedByUser {
		grace = 0
	}
	grace, drained := r.drainJob(rep, rank, grace)
	switch {
	case !drained, job.abandonStop != nil && job.grace == grace, job.Told != nil && *job.Told == grace:
		return
	case job.abandonStop != nil:
		job.abandonStop()
		job.abandonStop = nil
	}
	if r.stopsInFlight >= maxStopsInFlight && r.bounded() {
		return
	}
	order := wire.StopOrder{
		JobRef: r.jobRef(rep, rank), InstanceID: rep.Lease.Nodes[rank].InstanceID, Grace: grace,
		Linger: rep.Retired && grace != 0 && !rep.Terms.Drains,
	}
	done := count(&r.stopsInFlight, 1)
	abandon := call.Start(r.Loop, r.stopOptions(fmt.Sprintf("rank %d, within %s", rank, grace)), wire.StopJob, order, func(_ wire.None, err error) {
		done()
		if err != nil {
			r.failure = err
		}
		job.Told = &grace
	})
	job.grace, job.abandonStop = grace, func() {
		abandon()
		done()
	}
}
