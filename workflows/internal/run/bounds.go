package run

import (
	"strconv"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// These bounds keep a large run within what Temporal allows one workflow. See docs/limits.md.
const (
	// smallRun is the most jobs of a run that reports through a local activity, and the most demands in one
	// report. Each is answered by up to three signals, and Temporal discards a workflow task during which 100 arrive.
	smallRun = 20
	// maxStopsInFlight leaves room under Temporal's 2,000 pending activities for every job's watch, and for
	// as many stops again that were cancelled but have not ended.
	maxStopsInFlight = 400
	// jobsPerHeartbeat is how many jobs lengthen the time between a watch's heartbeats by its usual length.
	jobsPerHeartbeat = 100
	// maxHookBytes bounds the configurations that hooks in flight are sent. Each enters the history twice, and a
	// workflow task may send 4 MB. A small one counts as minHookBytes, so hooks are called for 32 replicas at once.
	maxHookBytes = 1 << 20
	minHookBytes = maxHookBytes / 32
)

// jobs is how many the run has at once, or is about to have.
func (r *run) jobs() int {
	jobs := max(r.in.Terms.Jobs(), len(r.Replicas))
	if len(r.Replicas) > 0 && r.Replicas[0].Lease != nil { // the first release's terms have no number of nodes
		jobs = max(jobs, len(r.Replicas[0].Lease.Nodes))
	}
	return jobs
}

func (r *run) large() bool { return r.jobs() > smallRun }

// bounded reports whether the run keeps to the bounds, which the first release did not have. It is false only
// while that release's history is replayed.
//
// Ask only where a bound would change what the run does, so that a small run pays for no version marker. Each
// workflow task asks under a name of its own, so that an old run takes up the bounds as soon as its replay is over.
func (r *run) bounded() bool {
	if !r.Bounded {
		r.Bounded = r.changed("bounds-" + strconv.Itoa(workflow.GetInfo(r.Ctx).GetCurrentHistoryLength()))
	}
	return r.Bounded
}

// watchOptions spaces out a large run's heartbeats. They take turns at the workflow's one lock, each costs
// more the more activities are pending, and one that is late has its watch repeated, which adds to the load.
func (r *run) watchOptions(summary string) workflow.ActivityOptions {
	options := call.Long(summary)
	options.HeartbeatTimeout *= time.Duration(1 + r.jobs()/jobsPerHeartbeat)
	return options
}

// stopOptions has a large run's stops send no heartbeats, for the same reason. A stop has a short deadline of its own.
func (r *run) stopOptions(summary string) workflow.ActivityOptions {
	options := call.Brief(summary)
	if r.jobs() >= jobsPerHeartbeat {
		options.HeartbeatTimeout = 0
	}
	return options
}

func hookBytes(terms wire.Terms) int { return max(terms.ConfigSize, minHookBytes) }

// mayCallHook reports whether there is room for another hook, in the workflow task and in the history.
func (r *run) mayCallHook(terms wire.Terms) bool {
	crowded := r.hookBytesInFlight > 0 && r.hookBytesInFlight+hookBytes(terms) > maxHookBytes
	return (!crowded || !r.bounded()) && !r.heavy()
}

// callHooks is call.Go for steps that call hooks. It counts them as in flight until they end or are abandoned.
func callHooks[T any](r *run, terms wire.Terms, steps func(workflow.Context) T, handle func(T)) (abandon workflow.CancelFunc) {
	done := count(&r.hookBytesInFlight, hookBytes(terms))
	cancel := call.Go(r.Loop, steps, func(result T) {
		done()
		handle(result)
	})
	return func() {
		cancel()
		done()
	}
}

// count adds n to a counter, and returns a function whose first call takes it off again.
func count(counter *int, n int) (done func()) {
	*counter += n
	counted := true
	return func() {
		if counted {
			counted = false
			*counter -= n
		}
	}
}
