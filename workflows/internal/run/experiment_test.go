package run_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

func (r *rig) setHold(at time.Duration, held bool, version int) {
	r.At(at, func() { virtual.Signal(r.World, wire.SetHold, wire.Hold{Held: held, Version: version}) })
}

func (r *rig) recheck() { virtual.Signal(r.World, wire.Recheck, wire.None{}) }

func (r *rig) waitedOn(code api.WhyCode) bool {
	return slices.ContainsFunc(r.reports, func(report wire.RunReport) bool { return report.Standing.WaitingOn == code })
}

func TestAtItsTimeLimitARunQueuesAgainAsOfThatMoment(t *testing.T) {
	r := newTask(t, "max_duration: 1h\nretry: {on_events: [time-limit], max_attempts: 3}", runsOn)
	require.Equal(t, api.ReasonRetryLimit, r.run().Reason)
	require.Len(t, r.jobs, 3)
	r.requireTime(r.jobs[0].ended, r.demands[1].Request.Submitted.Sub(virtual.Epoch))

	r = newTask(t, "max_duration: 1h\nretry: always", runsOn)
	require.Equal(t, api.ReasonMaxDuration, r.run().Reason)
}

func TestAHeldRunKeepsItsPlaceAndItsPatience(t *testing.T) {
	r := newTask(t, "retry: no-capacity", succeeds)
	r.full = true
	r.setHold(30*time.Minute, true, 1)
	r.At(40*time.Minute, r.open)
	r.At(day-time.Minute, func() { r.full = true })
	r.setHold(day, false, 2)
	r.setHold(day+time.Minute, true, 1) // a late repeat
	require.Equal(t, api.ReasonRetryLimit, r.run().Reason)
	require.Empty(t, r.jobs)
	require.True(t, r.waitedOn(api.WhyHeld))
	r.requireTime(day+30*time.Minute, r.Now())
	require.Equal(t, virtual.Epoch, r.demands[2].Request.Submitted)
}

func dependent(t *testing.T, keys string, at time.Duration, then wire.DependencyState) *rig {
	r := newTask(t, "depends_on: prep\n"+keys, succeeds)
	virtual.Serve(r.World, wire.CheckDependencies, func(string) (wire.DependencyState, error) {
		if r.Now() < at {
			return wire.DependencyState{Waiting: "It waits for prep"}, nil
		}
		return then, nil
	})
	return r
}

func TestADependentWaitsOutsideTheQueueAndThenQueuesAsOfItsSubmission(t *testing.T) {
	for _, keys := range []string{"", "retry: {on_events: error, duration: 4d}"} {
		const met = 5*day + time.Minute
		r := dependent(t, keys, met, wire.DependencyState{})
		r.full = true
		r.At(met, r.recheck)
		r.At(met+time.Second, r.recheck)
		r.At(8*day, r.open)
		require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
		require.True(t, r.waitedOn(api.WhyDependency))
		require.Len(t, r.jobs, 1)
		r.requireTime(met, r.demands[0].at)
		require.Equal(t, virtual.Epoch, r.demands[0].Request.Submitted)
	}
}

func TestADependentEndsWhenItsConditionCannotHoldEvenIfNobodyTellsIt(t *testing.T) {
	r := dependent(t, "", time.Minute, wire.DependencyState{Broken: "prep failed"})
	require.Equal(t, wire.RunResult{Reason: api.ReasonDependencyFailed, Message: "prep failed"}, r.run())
	require.Empty(t, r.demands)
	r.requireTime(time.Hour, r.Now())
}

// sweepRig plays SQL, in which a sweep's points come and go without its workflow.
type sweepRig struct {
	*rig
	progress wire.SweepProgress
	orders   []wire.SweepOrder
}

func newSweep(t *testing.T, keys string) *sweepRig {
	r := &sweepRig{rig: newTask(t, "sweep: {count: 10}\n"+keys), progress: wire.SweepProgress{Total: 10}}
	r.full = true
	virtual.Serve(r.World, wire.SuperviseSweep, func(order wire.SweepOrder) (wire.SweepProgress, error) {
		if r.orders = append(r.orders, order); order.Stop != (wire.StopRun{}) {
			r.After(time.Minute, func() {
				r.progress.Active = false
				r.recheck()
			})
		}
		return r.progress, nil
	})
	return r
}

func (r *sweepRig) reach(at time.Duration, progress wire.SweepProgress, announced bool) {
	r.At(at, func() {
		progress.Total = r.progress.Total
		if r.progress = progress; announced {
			r.recheck()
		}
	})
}

func TestASweepWaitsWithoutLimitAndEndsWithItsPoints(t *testing.T) {
	r := newSweep(t, "")
	r.reach(30*day+time.Minute, wire.SweepProgress{Started: 10, Done: 10}, true)
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	r.requireTime(30*day+time.Minute, r.Now())

	r = newSweep(t, "")
	r.reach(time.Minute, wire.SweepProgress{Started: 10, Done: 9, Failed: 1}, true)
	require.Equal(t, wire.RunResult{Reason: api.ReasonPointsFailed, Message: "1 of 10 points failed"}, r.run())
}

func TestASweepsPatienceCountsFromItsLastStart(t *testing.T) {
	r := newSweep(t, "retry: {duration: 50m}")
	lastStart := 40 * time.Minute
	r.reach(lastStart, wire.SweepProgress{Started: 1, Active: true, WaitingSince: virtual.Epoch.Add(lastStart).UnixMicro()}, false)
	r.reach(day, wire.SweepProgress{Started: 1, Done: 1}, true)
	result := r.run()
	require.Equal(t, api.ReasonPointsFailed, result.Reason)
	require.Contains(t, result.Message, "9 did not finish. The next point did not start within 50m")
	r.requireTime(90*time.Minute, r.demands[len(r.demands)-1].at)
	r.requireTime(day, r.Now())
	require.False(t, slices.ContainsFunc(r.orders, func(o wire.SweepOrder) bool { return o.Stop != wire.StopRun{} }), "the point that runs goes on")
}

func TestAHoldLeavesASweepThePatienceThatItsLastStartGaveIt(t *testing.T) {
	r := newSweep(t, "retry: {duration: 50m}")
	r.reach(40*time.Minute, wire.SweepProgress{Started: 1, Done: 1, WaitingSince: virtual.Epoch.Add(40 * time.Minute).UnixMicro()}, false)
	r.setHold(45*time.Minute, true, 1)
	r.setHold(day, false, 2)
	require.Equal(t, api.ReasonPointsFailed, r.run().Reason)
	r.requireTime(day+45*time.Minute, r.Now())
}

func TestANewLimitDoesNotReopenASweepThatHasGivenUp(t *testing.T) {
	r := newSweep(t, "retry: {duration: 50m}")
	r.reach(time.Second, wire.SweepProgress{Started: 1, Active: true}, false)
	r.At(2*time.Hour, func() {
		limited := r.in.Terms
		limited.Revision++
		virtual.Signal(r.World, wire.Update, limited)
	})
	r.reach(2*time.Hour+time.Minute, wire.SweepProgress{Started: 1, Done: 1}, true)
	require.Contains(t, r.run().Message, "The next point did not start within 50m")
	r.requireTime(2*time.Hour+time.Minute, r.Now())
}

func TestASweepStopsItsPointsAndOutlastsThem(t *testing.T) {
	for want, strike := range map[api.Reason]func(*sweepRig){
		api.ReasonStoppedByUser: func(r *sweepRig) { virtual.Signal(r.World, wire.Stop, wire.StopRun{Reason: api.ReasonStoppedByUser}) },
		api.ReasonPointsFailed: func(r *sweepRig) {
			r.progress.TooManyFailed = true
			r.recheck()
		},
	} {
		r := newSweep(t, "")
		r.reach(time.Second, wire.SweepProgress{Started: 3, Active: true}, false)
		r.At(time.Minute, func() { strike(r) })
		r.At(time.Minute+time.Second, func() {
			r.SuggestContinueAsNew()
			r.recheck()
		})
		require.Equal(t, want, r.run().Reason)
		r.requireTime(2*time.Minute, r.Now())
		stops := slices.DeleteFunc(r.orders, func(o wire.SweepOrder) bool { return o.Stop == wire.StopRun{} })
		require.Len(t, stops, 1)
		require.True(t, stops[0].Close)
	}
}

func TestASweepAsksAfreshAfterAHoldThatItNeverSaw(t *testing.T) {
	r := newSweep(t, "")
	r.setHold(time.Minute, false, 2)
	r.reach(2*time.Minute, wire.SweepProgress{Started: 10, Done: 10}, true)
	r.run()
	require.Equal(t, 3, r.demands[1].Request.Seq)
	require.True(t, r.orders[1].PassHold)
}

func TestAPointStartsWithItsGrantAndAsksForNothing(t *testing.T) {
	r := newTask(t, "", crashes)
	r.in.Terms.Point, r.in.Grant = true, &wire.Granted{LeaseRef: wire.LeaseRef{Seq: 1, Lease: 1}, Nodes: make([]wire.Node, 1)}
	r.in.Hooks = []wire.Hook{{Point: wire.Admit, Activity: "never-served"}}
	require.Equal(t, api.ReasonJobFailed, r.run().Reason)
	require.Len(t, r.reports, 1)
	require.True(t, r.reports[0].PointFailed)
}
