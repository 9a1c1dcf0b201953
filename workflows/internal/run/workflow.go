// Package run is the workflow of one run. It is a state machine: handlers record what happened,
// advance starts whatever the state calls for, and so any state can be carried into a new execution.
package run

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// state is what a run carries across continue-as-new, besides its input's terms and priority.
type state struct {
	// Admitted is false until the first revision has passed the admit hooks.
	Admitted  bool       `json:"admitted,omitempty"`
	Admission *admission `json:"admission,omitempty"`
	// Refused is the last revision that an admit hook turned away.
	Refused int `json:"refused,omitempty"`

	// Dependencies is nil until they have been looked at.
	Dependencies *wire.DependencyState `json:"dependencies,omitempty"`
	Sweep        sweepState            `json:"sweep,omitzero"`

	// Triggered is when the present round began: the submission, or a schedule's trigger. It is zero between rounds.
	Triggered   time.Time `json:"triggered,omitzero"`
	NextTrigger time.Time `json:"next_trigger,omitzero"`

	Replicas    []*replica `json:"replicas,omitempty"`
	NextReplica int        `json:"next_replica,omitempty"`
	Attempts    int        `json:"attempts,omitempty"`
	// Wanted is the number of replicas that a service's load last called for.
	Wanted int `json:"wanted,omitempty"`
	// Spent counts the replicas of this generation that have ended for good. Result is the worst of their ends.
	Spent  int            `json:"spent,omitempty"`
	Result wire.RunResult `json:"result,omitzero"`
	// Collections are the files of ended attempts that are still being saved.
	Collections []*collection `json:"collections,omitempty"`
	// Stop ends the round, and the run too if it is the user's.
	Stop *wire.StopRun `json:"stop,omitempty"`
	// StopCameLate says that only files were left to save when the Stop came, so the run ends as its jobs did.
	StopCameLate bool `json:"stop_came_late,omitempty"`

	Version  int64         `json:"version,omitempty"`
	Reported wire.Standing `json:"reported,omitzero"`
	// Unsent gathers the next report.
	Unsent wire.RunReport `json:"unsent,omitzero"`
	// Bounded keeps the first true answer of bounded.
	Bounded bool `json:"bounded,omitempty"`
}

type run struct {
	*call.Loop
	state
	in       wire.RunInput
	finished bool
	lookout  lookout
	// abandonLoad is set while the load is watched, and trend is what the last watch left for the next.
	abandonLoad workflow.CancelFunc
	trend       wire.Trend
	// These count what is in flight against maxStopsInFlight and maxHookBytes.
	stopsInFlight, hookBytesInFlight int
	// renew asks for a new execution, however short the history is.
	renew bool
	// failure is an error that no retry will mend. The reconciler clears up after the failed workflow.
	failure error
}

// Workflow takes a run from submission to its end.
func Workflow(ctx workflow.Context, in wire.RunInput) (wire.RunResult, error) {
	r := &run{in: in}
	if in.Carried == nil {
		r.Admission = &admission{Terms: in.Terms}
		r.Reported.Status = api.RunSubmitted
	} else if err := call.Unpack(in.Carried, &r.state); err != nil {
		return wire.RunResult{}, err
	}
	r.Loop = call.NewLoop(ctx, func() { r.onStop(wire.StopRun{Reason: api.ReasonStoppedByUser, Message: "Its workflow was cancelled"}) })
	r.listen()
	if in.Carried == nil && in.Terms.Point {
		r.beginPoint()
	}

	for r.failure == nil {
		r.advance()
		if err := r.report(); err != nil {
			return wire.RunResult{}, err
		}
		if r.finished && r.in.Terms.Sweep { // after_finish hooks have seen each point
			return r.Result, nil
		} else if r.finished {
			return r.Result, afterFinish(r.Ctx, r.in.Hooks, r.revision(), r.Result, r.Attempts)
		}
		// A large run may have news after every report, so it does not wait for a lull to continue as new.
		switch news := r.Drain(); {
		case r.failure != nil, r.finished:
		case (ctx.Err() == nil || r.Stop != nil) && r.shouldContinueAsNew() && (!news || r.bounded()):
			return wire.RunResult{}, r.continueAsNew()
		case !news:
			r.Alarm(r.nextAlarm())
			r.Wait()
		}
	}
	return wire.RunResult{}, r.failure
}

func (r *run) revision() wire.RevisionRef {
	return wire.RevisionRef{RunID: r.in.ID, Revision: r.in.Terms.Revision}
}

// advance does all that the state and the clock call for. It never yields.
func (r *run) advance() {
	r.admit()
	if !r.Admitted {
		return
	}
	if r.awaitsDependencies() {
		r.followDependencies()
		return
	}
	if r.Triggered.IsZero() && !r.trigger() {
		return
	}
	for {
		r.scale()
		if !r.advanceReplicas() {
			break
		}
	}
	r.collect()
	switch ended := len(r.Replicas) == 0 && !r.collecting(); {
	case r.in.Terms.Sweep && ended && r.Sweep.over():
		r.finish(r.sweepResult())
	case r.in.Terms.Sweep:
		r.superviseSweep()
	case ended && !r.idle():
		r.stopWatchingLoad()
		r.endRound()
	default:
		r.watchLoad()
	}
}

// trigger begins a round if one is due.
func (r *run) trigger() bool {
	schedule := r.in.Terms.Schedule
	switch {
	case r.stoppedByUser():
		r.finish(wire.RunResult(*r.Stop))
		return false
	case schedule == nil:
		r.Triggered = r.in.Submitted
	case r.NextTrigger.IsZero():
		if r.NextTrigger = schedule.Next(r.Now()); r.NextTrigger.IsZero() {
			r.finish(wire.RunResult{Reason: api.ReasonAllJobsDone, Message: "The schedule has no further trigger"})
		}
		return false
	case r.Now().Before(r.NextTrigger):
		return false
	default:
		r.Triggered, r.NextTrigger = r.NextTrigger, time.Time{}
		r.Unsent.FirstReplica = r.NextReplica
		r.event("Triggered by its schedule")
	}
	r.Spent, r.Result, r.Stop = 0, wire.RunResult{}, nil
	return true
}

// endRound follows the end of the last replica.
func (r *run) endRound() {
	if r.Stop != nil && !r.StopCameLate {
		r.Result = wire.RunResult(*r.Stop)
	}
	if r.in.Terms.Schedule == nil || r.stoppedByUser() {
		r.finish(r.Result)
		return
	}
	r.event("This trigger ended: " + describe(r.Result))
	r.Triggered, r.Stop = time.Time{}, nil
	r.trigger()
}

func (r *run) finish(result wire.RunResult) {
	r.Result, r.finished = result, true
	r.event("Finished: " + describe(result))
}

func (r *run) stoppedByUser() bool {
	return r.Stop != nil && r.Stop.Reason.ByUser()
}

// nextAlarm is the earliest time at which advance would do something unprompted.
func (r *run) nextAlarm() (time.Time, string) {
	next := alarm{r.NextTrigger, "next trigger of the schedule"}.orSooner(alarm{r.lookout.until, "another look at the runs that it waits for"})
	for _, rep := range r.Replicas {
		if rep.Terms.Sweep && r.lookout.abandon != nil { // its deadline may have passed, and waits for this look
			continue
		}
		next = next.orSooner(rep.alarm())
	}
	return next.at, next.summary
}

type alarm struct {
	at      time.Time
	summary string
}

func (a alarm) orSooner(b alarm) alarm {
	if a.at.IsZero() || !b.at.IsZero() && b.at.Before(a.at) {
		return b
	}
	return a
}

// changed is false only while a history from before the named change is replayed. Ask only where the change makes a difference.
func (r *run) changed(name string) bool {
	return workflow.GetVersion(r.Ctx, name, workflow.DefaultVersion, 1) == 1
}

// due reports whether a time is set and has come.
func (r *run) due(at time.Time) bool { return !at.IsZero() && !r.Now().Before(at) }
