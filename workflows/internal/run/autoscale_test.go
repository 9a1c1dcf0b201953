package run_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

const autoscaled = "replicas: 0..4\nscaling: {metric: rps, target: 1}\n"

// loadCallsFor has the load call for each number of replicas in turn, an hour apart and from the first hour. It counts the watches.
func (r *rig) loadCallsFor(replicas ...int) (watches *int) {
	watches = new(int)
	virtual.ServeSlowly(r.World, wire.WatchLoad, func(_ wire.LoadWatch, reply func(wire.Rescale)) {
		*watches++
		if next := int(r.Now() / time.Hour); next < len(replicas) {
			r.At(time.Duration(next+1)*time.Hour, func() { reply(wire.Rescale{Replicas: replicas[next]}) })
		}
	})
	return watches
}

// hourlyCensus counts the jobs in the middle of each of the first hours.
func (r *rig) hourlyCensus(hours int) (counts []int) {
	for hour := range hours {
		alive, _ := r.census(time.Duration(hour)*time.Hour + 30*time.Minute)
		counts = append(counts, alive)
	}
	return counts
}

func TestAServiceFollowsItsLoadAndOutlivesHavingNoReplica(t *testing.T) {
	r := newService(t, autoscaled, serves)
	watches := r.loadCallsFor(1, 4, 2, 0, 1)
	require.Equal(t, api.ReasonStoppedByUser, r.run().Reason)
	require.Equal(t, []int{0, 1, 4, 2, 0, 1}, r.hourlyCensus(6))
	require.Equal(t, 6, *watches, "its last 19 hours are steady, and take one activity")
	require.Equal(t, api.WhyIdle, r.reports[0].Standing.WaitingOn)
	require.True(t, slices.ContainsFunc(r.reports, func(report wire.RunReport) bool { return report.FirstReplica == 4 }))
}

func TestWhatTheLoadCalledForIsCarriedIntoANewExecution(t *testing.T) {
	r := newService(t, autoscaled, serves)
	r.loadCallsFor(3)
	r.At(2*time.Hour, func() {
		r.SuggestContinueAsNew()
		virtual.Signal(r.World, wire.Reattach, wire.None{})
	})
	r.run()
	require.Equal(t, []int{0, 3, 3, 3}, r.hourlyCensus(4))
	require.Len(t, r.jobs, 3)
}

func TestAddedReplicasWaitForRoomAndAreTheFirstToBeGivenUp(t *testing.T) {
	r := newService(t, autoscaled, serves)
	r.loadCallsFor(1, 4, 1)
	r.At(90*time.Minute, func() { r.full = true })
	require.Equal(t, api.ReasonStoppedByUser, r.run().Reason)
	require.Len(t, r.jobs, 1)
	require.Greater(t, r.jobs[0].ended, day)
	for _, d := range r.demands {
		if d.Request != nil && d.Key.Replica > 0 {
			require.True(t, d.Request.Wait, "whatever its retry says")
			r.requireTime(2*time.Hour, d.Request.Submitted.Sub(virtual.Epoch))
		}
	}
	require.Len(t, r.latest, 4)
}

func TestANewRangeKeepsWhatItCanOfTheReplicas(t *testing.T) {
	r := newService(t, "replicas: 3", serves, serves, serves)
	r.loadCallsFor()
	r.updateAt(time.Hour, autoscaled, 2, 1)
	r.updateAt(2*time.Hour, "replicas: 0..2\nscaling: {metric: rps, target: 1}", 3, 1)
	r.run()
	require.Equal(t, []int{3, 3, 2}, r.hourlyCensus(3))
}

func TestAReplicaIsStoppedOnlyAfterItsRequestsOrItsStopDuration(t *testing.T) {
	for _, c := range []struct{ requestsTake, stoppedAfter, grace time.Duration }{
		{2 * time.Minute, 2 * time.Minute, 8 * time.Minute},
		{forever, 10 * time.Minute, 10 * time.Second},
	} {
		r := newService(t, autoscaled+"stop_duration: 10m", serves)
		r.loadCallsFor(1, 0)
		r.drainTakes = c.requestsTake
		r.run()
		r.requireTime(2*time.Hour+c.stoppedAfter+r.stopTakes, r.jobs[0].ended)
		require.Equal(t, spec.Duration(c.grace), r.jobs[0].stops[0].Grace)
	}
}

func TestADrainKeepsItsDeadlineThroughWhateverComesMeanwhile(t *testing.T) {
	for name, strike := range map[string]func(*rig){
		"a stop":    func(r *rig) { r.stopAt(r.Now()+tick, api.ReasonStoppedByUser) },
		"a restart": func(r *rig) { virtual.Signal(r.World, wire.Reattach, wire.None{}) },
		"a new execution": func(r *rig) {
			r.SuggestContinueAsNew()
			r.recheck()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newService(t, autoscaled+"stop_duration: 10m", serves)
			r.loadCallsFor(1, 0)
			r.drainTakes = forever
			r.At(2*time.Hour+4*time.Minute, func() { strike(r) })
			r.run()
			r.requireTime(2*time.Hour+10*time.Minute+r.stopTakes, r.jobs[0].ended)
		})
	}
}

func TestAnAbortCutsTheWaitForRequestsShort(t *testing.T) {
	r := newService(t, "stop_duration: 10m", serves)
	r.drainTakes = forever
	r.stopAt(time.Hour, api.ReasonStoppedByUser)
	r.stopAt(time.Hour+time.Minute, api.ReasonAbortedByUser)
	r.run()
	r.requireTime(time.Hour+time.Minute, r.jobs[0].ended)
}

func TestAnUnhealthyReplicaIsRestartedAsAnError(t *testing.T) {
	for retry, want := range map[string]api.Reason{"": api.ReasonStoppedByUser, "retry: {on_events: [error], max_attempts: 1}": api.ReasonRetryLimit} {
		r := newService(t, retry, serves)
		r.At(time.Hour, func() {
			watches := r.jobs[0].waiting
			watches[len(watches)-1](wire.JobResult{Reached: wire.Unhealthy, Outcome: wire.Outcome{Message: "Probe 1 failed"}})
		})
		require.Equal(t, want, r.run().Reason)
		r.requireTime(time.Hour+r.stopTakes, r.jobs[0].ended)
		require.Equal(t, want == api.ReasonStoppedByUser, len(r.jobs) == 2)
	}
}
