package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// awaitsDependencies reports whether the run is still kept out of the queue by others.
func (r *run) awaitsDependencies() bool {
	return r.in.Terms.Dependent && (r.Dependencies == nil || *r.Dependencies != wire.DependencyState{})
}

func (r *run) followDependencies() {
	switch {
	case r.stoppedByUser():
		r.lookout.reset()
		r.finish(wire.RunResult(*r.Stop))
	case r.Dependencies != nil && r.Dependencies.Broken != "":
		r.finish(wire.RunResult{Reason: api.ReasonDependencyFailed, Message: r.Dependencies.Broken})
	default:
		look(r, "how its dependencies stand", wire.CheckDependencies, r.in.ID, func(state wire.DependencyState) {
			if r.Dependencies = &state; !r.awaitsDependencies() {
				r.lookout.reset()
				r.event("Its dependencies are met")
			}
		})
	}
}

func (r *run) dependencyStanding() wire.Standing {
	if r.Dependencies == nil || r.Dependencies.Waiting == "" {
		return wire.Standing{Status: api.RunSubmitted}
	}
	return wire.Standing{Status: api.RunPending, WaitingOn: api.WhyDependency, Message: r.Dependencies.Waiting}
}

// WakeDependents tells the runs that depend on one that it has ended.
func WakeDependents(ctx workflow.Context, runID string) error {
	_, err := call.Do(ctx, call.Long("signal each of them"), wire.WakeDependents, runID)
	return err
}
