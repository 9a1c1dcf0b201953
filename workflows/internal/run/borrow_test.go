package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

func TestWhatFollowsAnEvictionDependsOnItsCause(t *testing.T) {
	for cause, want := range map[placement.EvictionCause]struct {
		stopTakes time.Duration
		reason    api.Reason
	}{
		placement.Reclaimed:  {5 * time.Minute, api.ReasonAllJobsDone},
		placement.Preempted:  {time.Hour, api.ReasonAllJobsDone},
		placement.OverBudget: {time.Hour, api.ReasonInterrupted},
	} {
		r := newTask(t, "preemptible: true\nstop_duration: 1h", runsOn, succeeds)
		r.stopTakes = day
		r.At(time.Minute, func() {
			virtual.Signal(r.World, wire.Evict, wire.Notice{LeaseRef: r.granted[0], Message: "evicted", Cause: cause})
		})
		require.Equal(t, want.reason, r.run().Reason, cause)
		r.requireTime(time.Minute+want.stopTakes, r.jobs[0].ended)
	}
}

func TestAnEvictionThatIsSeenWithTheLastJobsEndChangesNothing(t *testing.T) {
	for want, r := range map[api.Reason]*rig{
		api.ReasonJobFailed:   newTask(t, "preemptible: true", script{runs: forever, outcome: exit(1)}, succeeds),
		api.ReasonAllJobsDone: newGang(t, "preemptible: true", script{runs: forever, outcome: exit(0)}, succeeds, succeeds),
	} {
		r.At(time.Hour, func() {
			virtual.SignalWithNext(r.World, wire.Evict, wire.Notice{LeaseRef: r.granted[0], Message: "evicted", Cause: placement.Preempted})
			r.end(r.rank(0), r.rank(0).outcome)
		})
		require.Equal(t, want, r.run().Reason)
		require.Len(t, r.jobs, r.in.Terms.Nodes, "it made another attempt")
	}
}

func TestASetUpThatIsEvictedIsNoWaitForRoom(t *testing.T) {
	r := newTask(t, "retry: {on_events: [no-capacity, interruption], duration: 1h}", script{pull: day})
	r.full = true
	r.At(20*time.Minute, r.open)
	r.At(3*time.Hour, func() {
		r.full = true
		r.evict()
		r.After(100*tick, func() { r.end(r.jobs[0], wire.Outcome{Ending: wire.Stopped}) })
	})
	require.Equal(t, api.ReasonRetryLimit, r.run().Reason)
	require.InDelta(t, 3*time.Hour+40*time.Minute, r.Now(), float64(time.Second))
}
