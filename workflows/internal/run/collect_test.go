package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

// leavesFiles runs for a minute.
func leavesFiles(code int, holdsBlocks bool) script {
	outcome := exit(code)
	outcome.Uncollected, outcome.HoldsBlocks = true, holdsBlocks
	return script{runs: time.Minute, outcome: outcome}
}

// collectIn has each attempt's files take that long, however often they are asked for. It returns the orders.
func (r *rig) collectIn(takes time.Duration) *[]wire.CollectOrder {
	var orders []wire.CollectOrder
	ends := map[int]time.Duration{}
	virtual.ServeSlowly(r.World, wire.CollectFiles, func(order wire.CollectOrder, reply func(wire.None)) {
		orders = append(orders, order)
		if order.Aborted {
			ends[order.Attempt] = r.Now() + tick
		} else if ends[order.Attempt] == 0 {
			ends[order.Attempt] = r.Now() + takes
		}
		r.At(ends[order.Attempt], func() { reply(wire.None{}) })
	})
	return &orders
}

func TestBlocksGoBeforeTheFilesUnlessTheNextJobCouldOverwriteThem(t *testing.T) {
	for holds, released := range map[bool]time.Duration{false: time.Minute, true: 61 * time.Minute} {
		r := newTask(t, "max_duration: 2m", leavesFiles(0, holds))
		r.collectIn(time.Hour)
		r.At(5*time.Minute, r.evict)
		r.At(10*time.Minute, func() {
			r.SuggestContinueAsNew()
			virtual.Signal(r.World, wire.Reattach, wire.None{})
		})
		require.Equal(t, api.ReasonAllJobsDone, r.run().Reason, "neither the time limit nor an eviction touches a job that has ended")
		r.requireTime(released, r.demands[len(r.demands)-1].at)
		r.requireTime(61*time.Minute, r.Now())
	}
}

func TestARetryAsksAtOnceAndStartsAfterTheSave(t *testing.T) {
	r := newTask(t, "retry: true", leavesFiles(0, false))
	orders := r.collectIn(time.Hour)
	r.At(30*time.Second, r.evict)
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	r.requireTime(r.jobs[0].ended, r.demands[1].at)
	r.requireTime(time.Hour, r.gaps()[0])
	require.Equal(t, []wire.CollectOrder{{RunID: r.in.ID, Attempt: 1}, {RunID: r.in.ID, Attempt: 2, Last: true}}, *orders)
}

func TestOnlyAnAbortCutsACollectionShort(t *testing.T) {
	for _, holds := range []bool{false, true} {
		r := newTask(t, "", leavesFiles(1, holds))
		r.collectIn(time.Hour)
		r.stopAt(2*time.Minute, api.ReasonStoppedByUser)
		r.stopAt(20*time.Minute, api.ReasonAbortedByUser)
		require.Equal(t, api.ReasonJobFailed, r.run().Reason)
		r.requireTime(20*time.Minute, r.Now())
	}
}

func TestAStopDuringACollectionEndsOnlyWhatWouldFollowIt(t *testing.T) {
	for name, c := range map[string]struct {
		keys       string
		code       int
		stop, want api.Reason
	}{
		"done":             {stop: api.ReasonStoppedByUser, want: api.ReasonAllJobsDone},
		"a failed point":   {code: 1, stop: api.ReasonSweepStopped, want: api.ReasonJobFailed},
		"its time limit":   {keys: "max_duration: 30s", stop: api.ReasonSweepStopped, want: api.ReasonMaxDuration},
		"its last attempt": {keys: "retry: {on_events: error, max_attempts: 1}", code: 1, stop: api.ReasonStoppedByUser, want: api.ReasonRetryLimit},
		"a retry":          {keys: "retry: true", code: 1, stop: api.ReasonStoppedByUser, want: api.ReasonStoppedByUser},
		"a schedule":       {keys: "schedule: {cron: '* * * * *'}", stop: api.ReasonStoppedByUser, want: api.ReasonStoppedByUser},
	} {
		for _, holds := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				r := newTask(t, c.keys, leavesFiles(c.code, holds))
				r.collectIn(time.Hour)
				r.stopAt(10*time.Minute, c.stop)
				r.At(20*time.Minute, func() {
					r.SuggestContinueAsNew()
					r.recheck()
				})
				require.Equal(t, c.want, r.run().Reason)
				require.Len(t, r.jobs, 1)
			})
		}
	}
}

func TestAnUpdateDuringACollectionStartsNothingAgain(t *testing.T) {
	r := newRig(t, "type: dev-environment\ninactivity_duration: 2h")
	r.script = func(wire.JobOrder) script { return leavesFiles(1, false) }
	r.collectIn(time.Hour)
	r.At(10*time.Minute, func() {
		virtual.Signal(r.World, wire.Update, terms(t, "type: dev-environment\ninactivity_duration: 3h", 2, 1))
	})
	require.Equal(t, api.ReasonJobFailed, r.run().Reason)
	require.Len(t, r.jobs, 1)
}

func TestTheWaitForASaveWithBlocksInHandIsNoWaitForRoom(t *testing.T) {
	r := newTask(t, "retry: {on_events: interruption, duration: 1h}", leavesFiles(0, false), succeeds)
	r.collectIn(3 * time.Hour)
	r.At(30*time.Second, r.evict)
	r.At(2*time.Hour, func() {
		r.full = true
		r.evict()
	})
	result := r.run()
	require.Equal(t, api.ReasonRetryLimit, result.Reason)
	r.requireTime(3*time.Hour, r.demands[len(r.demands)-1].at)
}

func TestAGangThatKeepsItsBlocksAndWillTryAgainDoesNotWaitForALostHost(t *testing.T) {
	for keys, last := range map[string]bool{"": true, "retry: true": false} {
		survivor, lost := leavesFiles(0, true), vanishes
		survivor.runs, lost.outcome.Uncollected = forever, true
		r := newGang(t, keys, survivor, lost, survivor)
		orders := r.collectIn(time.Minute)
		r.run()
		require.Equal(t, []wire.CollectOrder{{RunID: r.in.ID, Attempt: 1, Last: last}}, *orders)
	}
}

// The limit passes while berthd is down, so the workflow hears of it before it hears of the jobs' ends.
func TestJobsThatSucceedBeforeAStopReachesThemAreDone(t *testing.T) {
	for _, keys := range []string{"", "retry: {on_events: time-limit}"} {
		keys += "\nmax_duration: 1m"
		late := leavesFiles(0, true)
		late.runs += 100 * tick
		for _, r := range []*rig{newTask(t, keys, late, succeeds), newGang(t, keys, late, late, late)} {
			r.collectIn(time.Minute)
			require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
			require.Len(t, r.jobs, r.in.Terms.Nodes)
		}
	}
}

func TestAScheduleWaitsForTheFilesOfItsLastTrigger(t *testing.T) {
	r := newTask(t, "schedule: {cron: '*/10 * * * *'}", leavesFiles(0, false))
	r.collectIn(15 * time.Minute)
	r.stopAt(45*time.Minute, api.ReasonStoppedByUser)
	r.run()
	require.Len(t, r.jobs, 2)
	r.requireTime(20*time.Minute, r.jobs[1].began-r.jobs[0].began)
}
