package run

import (
	"fmt"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// wanted is how many replicas the run should have.
func (r *run) wanted() int {
	if terms := r.in.Terms; terms.Autoscales() {
		return min(max(r.Wanted, terms.Replicas), terms.MaxReplicas)
	}
	return r.in.Terms.Replicas
}

// idle reports whether the run is a service that goes on with no replica.
func (r *run) idle() bool { return r.in.Terms.Service && r.Stop == nil && r.wanted() == 0 }

func (r *run) idleStanding() wire.Standing {
	message := "It has been scaled to no replicas"
	if r.in.Terms.Autoscales() {
		message = "It has no requests, and the next one starts a replica"
	}
	return wire.Standing{Status: api.RunPending, WaitingOn: api.WhyIdle, Message: message}
}

// watchLoad keeps one activity waiting for the load to call for another number of replicas.
func (r *run) watchLoad() {
	if !r.in.Terms.Autoscales() || r.Stop != nil {
		r.stopWatchingLoad()
		return
	}
	if r.abandonLoad != nil {
		return
	}
	watch := wire.LoadWatch{RevisionRef: r.revision(), Replicas: r.wanted(), Trend: r.trend}
	r.trend = wire.Trend{}
	r.abandonLoad = call.Start(r.Loop, call.Long(fmt.Sprintf("while %d replicas suit the load", watch.Replicas)), wire.WatchLoad, watch, r.onRescale)
}

func (r *run) stopWatchingLoad() {
	if r.abandonLoad != nil {
		r.abandonLoad()
	}
	r.abandonLoad, r.trend = nil, wire.Trend{}
}

func (r *run) onRescale(to wire.Rescale, err error) {
	if r.abandonLoad, r.trend = nil, to.Trend; err != nil {
		r.failure = err
		return
	}
	r.event(fmt.Sprintf("Scaling from %d to %d replicas: %s", r.wanted(), to.Replicas, to.Reason))
	r.setWanted(to.Replicas)
	if r.Unsent.FirstReplica = r.NextReplica; len(r.Replicas) > 0 { // or the run's list of jobs would grow with every rise
		r.Unsent.FirstReplica = r.Replicas[0].Number
	}
	r.Spent, r.Result = 0, wire.RunResult{} // or replicas that failed long ago would stand in for those wanted now
}

func (r *run) setWanted(replicas int) { r.Wanted, r.Unsent.Wanted = replicas, &replicas }
