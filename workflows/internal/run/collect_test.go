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
		r.run()
		r.requireTime(20*time.Minute, r.Now())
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
