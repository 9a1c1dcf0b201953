package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

var (
	succeeds  = script{runs: time.Minute}
	crashes   = script{runs: time.Minute, outcome: exit(1)}
	runsOn    = script{runs: forever}
	vanishes  = script{runs: time.Minute, outcome: wire.Outcome{Ending: wire.Lost, Ran: true}}
	reclaimed = script{runs: time.Minute, outcome: wire.Outcome{Ending: wire.Reclaimed, Ran: true}}
	badImage  = script{outcome: wire.Outcome{Ending: wire.StartFailed}}
)

func TestEachSpellingRetriesExactlyItsEvents(t *testing.T) {
	type survives struct{ noCapacity, interruption, err bool }
	all := survives{true, true, true}
	spellings := map[string]survives{
		"": {}, "retry: false": {}, "retry: never": {},
		"retry: true": all, "retry: always": all, "retry: {duration: 2h}": all,
		"retry: no-capacity":                        {noCapacity: true, interruption: true},
		"retry: {on_events: [no-capacity]}":         {noCapacity: true},
		"retry: {on_events: interruption}":          {interruption: true},
		"retry: {on: [error]}":                      {err: true},
		"retry: {true: [error, no-capacity]}":       {noCapacity: true, err: true},
		"retry_policy: {retry: true, duration: 1h}": all,
		"retry_policy: {retry: no-capacity}":        {noCapacity: true, interruption: true},
	}
	for keys, want := range spellings {
		events := map[string]struct {
			survived bool
			fatal    api.Reason
			arrange  func(t *testing.T) *rig
		}{
			"no capacity": {want.noCapacity, api.ReasonNoCapacity, func(t *testing.T) *rig {
				r := newTask(t, keys, succeeds)
				r.full = true
				r.At(10*time.Minute, r.open)
				return r
			}},
			"eviction that exits 0": {want.interruption, api.ReasonInterrupted, func(t *testing.T) *rig {
				r := newTask(t, keys, runsOn, succeeds)
				r.At(time.Minute, r.evict)
				return r
			}},
			"spot reclaim": {want.interruption, api.ReasonInterrupted, func(t *testing.T) *rig { return newTask(t, keys, reclaimed, succeeds) }},
			"exit 1":       {want.err, api.ReasonJobFailed, func(t *testing.T) *rig { return newTask(t, keys, crashes, succeeds) }},
			"failed start": {want.err, api.ReasonJobFailed, func(t *testing.T) *rig { return newTask(t, keys, badImage, succeeds) }},
			"lost host":    {want.err || want.interruption, api.ReasonInterrupted, func(t *testing.T) *rig { return newTask(t, keys, vanishes, succeeds) }},
		}
		for name, event := range events {
			t.Run(keys+" after "+name, func(t *testing.T) {
				reason := event.fatal
				if event.survived {
					reason = api.ReasonAllJobsDone
				}
				require.Equal(t, reason, event.arrange(t).run().Reason)
			})
		}
	}
}

func TestDurationBoundsTheWaitForCapacity(t *testing.T) {
	for keys, limit := range map[string]time.Duration{"retry: true": time.Hour, "retry: {duration: 3d}": 3 * day} {
		r := newTask(t, keys, succeeds)
		r.full = true
		require.Equal(t, api.ReasonRetryLimit, r.run().Reason)
		r.requireTime(limit, r.Now())
	}
}

func TestAlwaysWaitsForEverAndItsTimerOnlyRepeatsTheRequest(t *testing.T) {
	r := newTask(t, "retry: always", succeeds)
	r.full = true
	r.At(90*day, r.open)
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	r.requireTime(90*day, r.jobs[0].began)

	repeats := r.demands[:len(r.demands)-1]
	for _, repeat := range repeats {
		require.Equal(t, repeats[0].Demand, repeat.Demand, "a repeat must keep the run's place")
	}
	for i, want := range []time.Duration{time.Hour, 2 * time.Hour, 4 * time.Hour} {
		require.InDelta(t, 0.9, float64(repeats[i+1].at-repeats[i].at)/float64(want), 0.101)
	}
	require.Less(t, len(repeats), 130)
}

func TestDurationCountsFromTheLastFailure(t *testing.T) {
	r := newTask(t, "retry: {on_events: error, duration: 1h}", script{runs: 30 * day, outcome: exit(1)}, succeeds)
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	require.Len(t, r.jobs, 2)
}

func TestFailedStartsDoNotRenewTheDuration(t *testing.T) {
	r := newTask(t, "retry: true", badImage)
	require.Equal(t, api.ReasonRetryLimit, r.run().Reason)
	r.requireTime(time.Hour, r.Now())
}

func TestARetriedRunWaitsForRoomWithoutNoCapacity(t *testing.T) {
	for opens, want := range map[time.Duration]api.Reason{50 * time.Minute: api.ReasonAllJobsDone, 2 * time.Hour: api.ReasonRetryLimit} {
		r := newTask(t, "retry: {on_events: interruption}", reclaimed, succeeds)
		r.At(time.Second, func() { r.full = true })
		r.At(opens, r.open)
		require.Equal(t, want, r.run().Reason)

		again := r.demands[1]
		require.NotNil(t, again.Request, "the release must carry the next request")
		require.Equal(t, virtual.Epoch, again.Request.Submitted, "a retried run keeps its submission time")
	}
}

func TestProvisioningPausesTheDeadline(t *testing.T) {
	r := newTask(t, "retry: {duration: 10m}", succeeds)
	r.full = true
	ref := wire.LeaseRef{Seq: 1, Lease: 7}
	r.At(9*time.Minute, func() { virtual.Signal(r.World, wire.Wake, ref) })
	r.At(11*time.Minute, func() { virtual.Signal(r.World, wire.Withdrawn, wire.Notice{LeaseRef: ref}) })
	r.At(11*time.Minute+time.Second, func() { virtual.Signal(r.World, wire.Wake, ref) }) // a late repeat
	require.Equal(t, api.ReasonRetryLimit, r.run().Reason)
	r.requireTime(12*time.Minute, r.Now())
}

func TestMaxAttemptsCountsOnlyErrors(t *testing.T) {
	r := newTask(t, "retry: {max_attempts: 2}", crashes, reclaimed, vanishes, crashes, succeeds)
	require.Equal(t, api.ReasonRetryLimit, r.run().Reason)
	require.Len(t, r.jobs, 4)
}

func TestBackoffDoublesAndKeepsTheLeaseWhileShort(t *testing.T) {
	r := newTask(t, "retry: {max_attempts: 12}", crashes)
	r.run()
	for i, gap := range r.gaps() {
		want := min(time.Second<<i, 5*time.Minute)
		require.InDelta(t, 0.9, float64(gap)/float64(want), 0.11, "backoff %d was %s", i, gap)
		require.Equal(t, gap < 30*time.Second, r.jobs[i].Lease == r.jobs[i+1].Lease, "lease across a backoff of %s", gap)
	}
	for _, demand := range r.demands[1:] {
		for i, gap := range r.gaps() {
			if since := demand.at - r.jobs[i].ended; since >= 0 && since < gap-10*tick {
				require.Nil(t, demand.Request, "a long backoff is spent outside the queue")
			}
		}
	}
}

func TestTenMinutesOfRunningResetTheBackoff(t *testing.T) {
	r := newTask(t, "retry: true", crashes, crashes, crashes, script{runs: 10 * time.Minute, outcome: exit(1)}, succeeds)
	r.run()
	require.Greater(t, r.gaps()[2], 3*time.Second)
	require.Less(t, r.gaps()[3], time.Second+10*tick)
}

func TestALongPullDoesNotResetTheBackoff(t *testing.T) {
	r := newTask(t, "retry: true", crashes, crashes, crashes, script{pull: time.Hour, runs: time.Minute, outcome: exit(1)}, succeeds)
	r.run()
	require.Greater(t, r.gaps()[3], 6*time.Second)
}

func TestOnlyRetryNowCutsABackoffShort(t *testing.T) {
	r := newTask(t, "retry: true", crashes)
	r.script = func(order wire.JobOrder) script {
		switch order.Attempt {
		case 10: // its backoff is the longest
			r.After(time.Minute+10*time.Second, func() {
				r.open()
				virtual.Signal(r.World, wire.Wake, r.granted[0])
				virtual.Signal(r.World, wire.Grant, wire.Granted{LeaseRef: r.granted[0], Nodes: make([]wire.Node, 1)})
			})
			r.After(time.Minute+20*time.Second, func() { virtual.Signal(r.World, wire.RetryNow, wire.None{}) })
		case 11:
			return succeeds
		}
		return crashes
	}
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	r.requireTime(20*time.Second, r.gaps()[9])
}

func TestEvictionTakesAKeptLeaseAndTheBackoffGoesOn(t *testing.T) {
	r := newTask(t, "retry: true", crashes, succeeds)
	r.At(time.Minute+100*tick, r.evict)
	r.run()
	require.NotEqual(t, r.jobs[0].Lease, r.jobs[1].Lease)
	require.Greater(t, r.gaps()[0], 800*tick)
}

func TestMaxDurationCountsFromTheStartAndNeverRetries(t *testing.T) {
	r := newTask(t, "retry: always\nmax_duration: 2h\nstop_duration: 90s", script{pull: 20 * time.Minute, runs: forever})
	require.Equal(t, api.ReasonMaxDuration, r.run().Reason)
	require.Len(t, r.jobs, 1)
	require.Equal(t, 90*time.Second, r.jobs[0].stops[0].Grace.Std())
	r.requireTime(140*time.Minute+r.stopTakes, r.jobs[0].ended)
}

func TestMaxDurationIsPerAttempt(t *testing.T) {
	r := newTask(t, "retry: true\nmax_duration: 1h", script{runs: 50 * time.Minute, outcome: exit(1)}, script{runs: 50 * time.Minute})
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
}
