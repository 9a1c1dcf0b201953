package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

func (r *rig) stopAt(at time.Duration, reason api.Reason) {
	r.At(at, func() { virtual.Signal(r.World, wire.Stop, wire.StopRun{Reason: reason}) })
}

func TestAStopEndsARunAtEveryStageAndNeverRetries(t *testing.T) {
	for name, stage := range map[string]struct {
		full   bool
		script script
		jobs   int
	}{
		"queued":      {full: true},
		"running":     {script: runsOn, jobs: 1},
		"backing off": {script: script{runs: time.Minute - 200*tick, outcome: exit(1)}, jobs: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTask(t, "retry: always", stage.script)
			r.full = stage.full
			r.stopAt(time.Minute, api.ReasonStoppedByUser)
			require.Equal(t, api.ReasonStoppedByUser, r.run().Reason)
			require.Len(t, r.jobs, stage.jobs)
		})
	}
}

func TestCancellingTheWorkflowIsANormalStop(t *testing.T) {
	r := newTask(t, "", runsOn)
	r.At(time.Minute, r.Cancel)
	require.Equal(t, api.ReasonStoppedByUser, r.run().Reason)
	require.Equal(t, 5*time.Minute, r.jobs[0].stops[0].Grace.Std())
}

func TestAnAbortCutsAStopShort(t *testing.T) {
	r := newTask(t, "", runsOn)
	r.stopTakes = forever
	r.stopAt(time.Minute, api.ReasonStoppedByUser)
	r.stopAt(2*time.Minute, api.ReasonAbortedByUser)
	r.stopAt(2*time.Minute, api.ReasonStoppedByUser)
	require.Equal(t, api.ReasonAbortedByUser, r.run().Reason)
	r.requireTime(2*time.Minute, r.Now())
}

func TestRepeatedAndStaleMessagesStartNothing(t *testing.T) {
	r := newTask(t, "retry: true", reclaimed, succeeds)
	first := wire.LeaseRef{Seq: 1, Lease: 1}
	for _, at := range []time.Duration{30 * time.Second, 90 * time.Second} {
		r.At(at, func() {
			virtual.Signal(r.World, wire.Grant, wire.Granted{LeaseRef: first, Nodes: make([]wire.Node, 1)})
			virtual.Signal(r.World, wire.Denied, wire.Notice{LeaseRef: first})
			virtual.Signal(r.World, wire.Reattach, wire.None{})
		})
	}
	r.At(100*time.Second, func() { virtual.Signal(r.World, wire.Evict, wire.Notice{LeaseRef: first}) })
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	require.Len(t, r.jobs, 2)
	require.Empty(t, r.jobs[1].stops)
}

func TestAnEvictionThatOvertakesItsGrantCostsNoAttempt(t *testing.T) {
	r := newTask(t, "retry: {on_events: no-capacity}", succeeds)
	r.full = true
	r.At(time.Minute, func() {
		ref := wire.LeaseRef{Seq: 1, Lease: 99}
		virtual.Signal(r.World, wire.Evict, wire.Notice{LeaseRef: ref, Message: "preempted"})
		virtual.Signal(r.World, wire.Grant, wire.Granted{LeaseRef: ref, Nodes: make([]wire.Node, 1)})
	})
	r.At(2*time.Minute, r.open)
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	require.Len(t, r.jobs, 1)
	r.requireTime(2*time.Minute, r.jobs[0].began)
}

func TestTheLatestPriorityGoesWithLaterRequests(t *testing.T) {
	r := newTask(t, "retry: true", reclaimed, succeeds)
	r.At(time.Second, func() {
		virtual.Signal(r.World, wire.Reprioritise, wire.Priority{Value: 80, Version: 2})
		virtual.Signal(r.World, wire.Reprioritise, wire.Priority{Value: 10, Version: 1})
	})
	r.run()
	require.Equal(t, 80, r.demands[1].Request.Priority)
}

func TestAScheduleRunsAtEachTriggerAndCountsItsWaitFromThere(t *testing.T) {
	r := newTask(t, "retry: {on_events: no-capacity, duration: 10m}\nschedule: {cron: '0 6 * * *'}", succeeds, crashes, succeeds)
	r.At(2*day, func() { r.full = true })
	r.At(2*day+7*time.Hour, r.open)
	r.stopAt(4*day, api.ReasonStoppedByUser)
	require.Equal(t, api.ReasonStoppedByUser, r.run().Reason)

	require.Len(t, r.jobs, 3, "the third trigger found no room, and a failure does not end the schedule")
	for i, began := range []time.Duration{0, day, 3 * day} {
		r.requireTime(began+6*time.Hour, r.jobs[i].began)
		require.Equal(t, i+1, r.jobs[i].Attempt)
	}
}

func TestEveryStateSurvivesContinueAsNew(t *testing.T) {
	r := newTask(t, "retry: {max_attempts: 9}\nmax_duration: 1h", crashes, crashes, reclaimed, crashes, runsOn)
	r.full = true
	r.At(time.Minute, r.open)
	for at := 7 * time.Second; at < 70*time.Minute; at += 29 * time.Second {
		r.At(at, func() {
			r.SuggestContinueAsNew()
			virtual.Signal(r.World, wire.Reattach, wire.None{})
		})
	}
	require.Equal(t, api.ReasonMaxDuration, r.run().Reason)
	require.Greater(t, r.Executions, 100)
	require.Len(t, r.jobs, 5)
	r.requireTime(time.Hour+r.stopTakes, r.jobs[4].ended-r.jobs[4].began)
}
