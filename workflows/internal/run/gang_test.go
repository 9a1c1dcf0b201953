package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
)

// newGang gives the ranks of the first attempt their scripts. Later attempts succeed.
func newGang(t *testing.T, keys string, ranks ...script) *rig {
	r := newRig(t, "type: task\ncommands: [train]\nnodes: 3\n"+keys)
	r.script = func(order wire.JobOrder) script {
		if order.Attempt > 1 {
			return succeeds
		}
		return ranks[order.Rank]
	}
	return r
}

func (r *rig) rank(rank int) *job {
	return r.find(wire.JobRef{RunID: r.in.ID, Attempt: 1, Rank: rank})
}

func TestOneFailedRankStopsTheOthersAndARetryRestartsAll(t *testing.T) {
	r := newGang(t, "retry: true", runsOn, crashes, runsOn)
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	require.Len(t, r.jobs, 6)
	require.Len(t, r.rank(0).stops, 1)
	require.Len(t, r.rank(2).stops, 1)
}

func TestARankThatExitsEarlyIsSimplyDone(t *testing.T) {
	r := newGang(t, "", succeeds, script{runs: time.Hour}, succeeds)
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	r.requireTime(time.Hour, r.Now())
}

func TestMasterDoneStopsTheWorkers(t *testing.T) {
	r := newGang(t, "stop_criteria: master-done", succeeds, runsOn, runsOn)
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	r.requireTime(time.Minute+r.stopTakes, r.Now())
}

func TestStartupOrder(t *testing.T) {
	pulls := func(d time.Duration) script { return script{pull: d, runs: time.Hour} }
	for order, want := range map[string][]time.Duration{
		"any":           {0, 0, 0},
		"master-first":  {0, time.Minute, time.Minute},
		"workers-first": {3 * time.Minute, 0, 0},
	} {
		r := newGang(t, "startup_order: "+order, pulls(time.Minute), pulls(2*time.Minute), pulls(3*time.Minute))
		r.run()
		for rank, began := range want {
			r.requireTime(began, r.rank(rank).began)
		}
	}
}

func TestWorkersNeverStartAfterTheirMasterFailedTo(t *testing.T) {
	r := newGang(t, "startup_order: master-first", script{pull: forever}, runsOn, runsOn)
	r.At(time.Minute, func() { r.end(r.rank(0), badImage.outcome) })
	require.Equal(t, api.ReasonJobFailed, r.run().Reason)
	require.Len(t, r.jobs, 1)
}

func TestAReclaimedNodeExplainsItsPeersErrors(t *testing.T) {
	r := newGang(t, "retry: {on_events: interruption}", script{runs: 59500 * tick, outcome: exit(1)}, reclaimed, runsOn)
	require.Equal(t, api.ReasonAllJobsDone, r.run().Reason)
	require.Len(t, r.jobs, 6)
}

// newLargeGang has 30 ranks, which share their activities. On the first attempt one follows a script of its own.
func newLargeGang(t *testing.T, keys string, others script, rank int, own script) *rig {
	r := newRig(t, "type: task\ncommands: [train]\nnodes: 30\n"+keys)
	r.script = func(order wire.JobOrder) script {
		switch {
		case order.Attempt > 1:
			return succeeds
		case order.Rank == rank:
			return own
		}
		return others
	}
	return r
}

func TestALargeGangNeedsOnlyAnActivityForEachStepOfItsLife(t *testing.T) {
	for name, c := range map[string]struct {
		keys             string
		others, own      script
		rank             int
		reason           api.Reason
		activities, jobs int
	}{
		"all succeed":          {"", succeeds, script{runs: time.Hour}, 7, api.ReasonAllJobsDone, 1, 30},
		"with a time limit":    {"max_duration: 1h", runsOn, runsOn, 7, api.ReasonMaxDuration, 3, 30},
		"one fails":            {"", runsOn, crashes, 7, api.ReasonJobFailed, 2, 30},
		"one fails in a pull":  {"max_duration: 1h", script{pull: forever}, crashes, 7, api.ReasonJobFailed, 3, 30},
		"one fails, and retry": {"retry: true", runsOn, crashes, 7, api.ReasonAllJobsDone, 3, 60},
		"the master is done":   {"stop_criteria: master-done", runsOn, succeeds, 0, api.ReasonAllJobsDone, 2, 30},
		"the master is first":  {"startup_order: master-first", succeeds, succeeds, 0, api.ReasonAllJobsDone, 4, 30},
	} {
		t.Run(name, func(t *testing.T) {
			r := newLargeGang(t, c.keys, c.others, c.rank, c.own)
			require.Equal(t, c.reason, r.run().Reason)
			require.Len(t, r.jobs, c.jobs)
			require.LessOrEqual(t, len(r.gangs), c.activities)
			require.Less(t, r.Now(), 2*time.Hour)
		})
	}
}
