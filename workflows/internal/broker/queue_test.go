package broker_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

func TestPriorityNeverInvertsHoweverLongRunsHaveWaited(t *testing.T) {
	for _, wait := range []time.Duration{time.Minute, 15 * time.Minute, 24 * time.Hour} {
		t.Run(wait.String(), func(t *testing.T) {
			r := newRig(t, labHost("a", 8))
			r.submit(time.Second, "fill-", 8, 0)
			low := r.submit(2*time.Second, "low-", 6, 50)
			high := r.submit(3*time.Second, "high-", 6, 51)
			for i := range 100 {
				r.submit(4*time.Second+wait*time.Duration(i)/100, "early-"+strconv.Itoa(i)+"-", 1, 50)
			}
			for i := range 12 {
				at := wait + time.Duration(i+5)*time.Second
				r.submit(at, "fresh-"+strconv.Itoa(i)+"-", 1, 50) // in the very moment that a block is freed
				r.At(at, func() { r.release(r.granted[i]) })
			}
			r.runUntil(wait + time.Minute)
			require.Equal(t, slices.Concat(high, low), r.granted[8:])
		})
	}
}

func TestOneFreedBlockWakesOneOfAThousand(t *testing.T) {
	r := newRig(t, labHost("a", 8))
	runs := r.submit(time.Second, "run-", 1008, 0)
	r.At(time.Hour, func() { r.release(runs[3]) })
	state := r.runUntil(2 * time.Hour)
	require.Equal(t, runs[:9], r.granted)
	require.Equal(t, 9, r.provisions)
	require.Empty(t, r.actions, "nobody else may be signalled")
	require.Equal(t, 999, state.Waiting())
}

func TestNothingIsLostAcrossContinueAsNew(t *testing.T) {
	r := newRig(t, labHost("a", 8))
	r.claimTakes = map[string]time.Duration{"a": 20 * tick}
	var runs []string
	for i := range 600 {
		runs = append(runs, r.submit(time.Second+time.Duration(i)*7*tick, "run-"+strconv.Itoa(i)+"-", 1, 0)...)
	}
	for at := time.Second; at < time.Minute; at += 50 * tick {
		r.At(at, func() {
			for _, run := range r.granted {
				if !r.released[run] {
					r.release(run)
				}
			}
		})
		if at%(200*tick) == 0 && at < 8*time.Second {
			r.At(at+10*tick, r.SuggestContinueAsNew) // while provisions are in flight
		}
	}
	state := r.runUntil(2 * time.Minute)
	require.Greater(t, r.Executions, 20)
	require.ElementsMatch(t, runs, r.granted)
	require.Empty(t, state.Leases())
	require.Zero(t, state.Waiting())
}

func TestRepeatedAndReorderedSignalsComeToTheSame(t *testing.T) {
	shape := shapeOf(t, "")
	for seed := range uint64(50) {
		r := newRig(t)
		again := func(run string, seq int) wire.Demand {
			demand := r.demand(run, 10, shape)
			demand.Seq, demand.Request.Seq = seq, seq
			return demand
		}
		demand := func(d wire.Demand) func() { return func() { virtual.Signal(r.World, wire.Request, d) } }
		priority := func(value, version int) func() {
			change := wire.NewPriority{RunID: "moved", Priority: wire.Priority{Value: value, Version: version}}
			return func() { virtual.Signal(r.World, wire.RunPriority, change) }
		}
		host := func(id string, version int64, status placement.Status, gone bool) func() {
			update := wire.HostUpdate{Host: labHost(id, 1), Gone: gone}
			update.Version, update.Status = version, status
			return func() { r.announce(update) }
		}
		signals := []func(){
			demand(again("finished", 1)), demand(wire.Demand{Key: placement.Key{Run: "finished"}, Seq: wire.LastSeq}),
			demand(again("retried", 1)), demand(wire.Demand{Key: placement.Key{Run: "retried"}, Seq: 2}), demand(again("retried", 3)),
			demand(again("moved", 1)), priority(20, 1), priority(90, 2),
			host("kept", 1, placement.Booting, false), host("kept", 2, placement.Unreachable, false),
			host("removed", 1, placement.Booting, false), host("removed", 2, placement.Retiring, true),
		}
		signals = slices.Repeat(signals, 2)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(signals), func(i, j int) { signals[i], signals[j] = signals[j], signals[i] })
		for i, signal := range signals {
			r.At(time.Duration(i+1)*20*tick, signal)
		}
		state := r.runUntil(time.Minute)

		var queue []string
		for _, request := range state.Requests() {
			queue = append(queue, request.Key.Run+" "+strconv.Itoa(request.Seq)+" "+strconv.Itoa(request.Priority))
		}
		require.Equal(t, []string{"moved 1 90", "retried 3 10"}, queue, "seed %d", seed)
		require.Len(t, state.Hosts(), 1, "seed %d", seed)
		require.Equal(t, placement.Unreachable, state.Hosts()[0].Status, "seed %d", seed)
	}
}

func TestARetryLeavesNoGapForALowerPriority(t *testing.T) {
	r := newRig(t, labHost("a", 1))
	r.submit(time.Second, "high-", 1, 90)
	r.submit(2*time.Second, "low-", 1, 10)
	r.At(time.Minute, func() {
		again := r.demand("high-0", 90, shapeOf(t, ""))
		again.Seq, again.Request.Seq = 3, 3
		delete(r.held, "high-0")
		virtual.Signal(r.World, wire.Request, again)
	})
	r.runUntil(time.Hour)
	require.Equal(t, []string{"high-0", "high-0"}, r.granted)
}

func TestANewBrokerGrantsNothingThatItsPredecessorDid(t *testing.T) {
	r := newRig(t, labHost("a", 2))
	lease := placement.Lease{ID: 7, Request: *r.demand("old", 0, shapeOf(t, "")).Request, Nodes: []placement.Node{{Host: "a", Blocks: []int{0}, Of: 2}}}
	r.recovery.State.AddLease(lease)
	r.recovery.Unstarted = []int64{7}
	r.submit(tick, "new-", 2, 0) // before the recovery ends
	r.runUntil(time.Hour)
	require.ElementsMatch(t, []string{"old", "new-0"}, r.granted)
}

func TestASlowOrFailingHostDelaysNobodyAndCostsNoPlace(t *testing.T) {
	r := newRig(t, labHost("hung", 1), labHost("well", 2))
	r.claimTakes, r.broken = map[string]time.Duration{"hung": 20 * time.Second}, map[string]bool{"hung": true}
	r.submit(time.Second, "run-", 4, 0) // the tightest fit gives run-0 the hung host
	r.At(2*time.Second, func() { require.Equal(t, []string{"run-1", "run-2"}, r.granted) })
	r.At(25*time.Second, func() { r.release("run-1") })
	r.runUntil(26 * time.Second)
	require.Equal(t, []string{"run-1", "run-2", "run-0"}, r.granted)
}

func TestOnlyLeasesOnOneHostShareAnActivity(t *testing.T) {
	r := newRig(t, labHost("hung", 2), labHost("well", 10))
	r.claimTakes, r.broken = map[string]time.Duration{"hung": 20 * time.Second}, map[string]bool{"hung": true}
	runs := r.submit(tick, "run-", 12, 0) // before the recovery ends, so that one pass has them all
	r.At(time.Second, func() {
		require.Equal(t, runs[2:], r.granted)
		require.ElementsMatch(t, [][]string{{"hung", "hung"}, slices.Repeat([]string{"well"}, 8), {"well", "well"}}, r.shared)
		r.release(runs[0])
	})
	state := r.runUntil(25 * time.Second)
	require.Len(t, state.Leases(), 10)
	require.Len(t, state.Requests(), 1, "the run that left stays out, and the other keeps its place")
	require.Equal(t, runs[1], state.Requests()[0].Key.Run)
}

func TestARestartRepeatsTheProvisionsThatItLost(t *testing.T) {
	r := newRig(t, labHost("a", 2))
	r.claimTakes = map[string]time.Duration{"a": 24 * time.Hour}
	runs := r.submit(time.Second, "run-", 2, 0)
	r.At(time.Minute, func() {
		r.claimTakes = nil
		virtual.Signal(r.World, wire.Reattach, wire.None{})
	})
	r.runUntil(time.Minute + time.Second)
	require.ElementsMatch(t, runs, r.granted)
}

func TestAtMostTwoHundredProvisionsAreOutstanding(t *testing.T) {
	r := newRig(t, labHost("a", 256))
	r.claimTakes = map[string]time.Duration{"a": 10 * time.Second}
	runs := r.submit(tick, "run-", 256, 0)
	r.At(5*time.Second, func() { require.Equal(t, 200, r.provisions) })
	r.runUntil(time.Minute)
	require.ElementsMatch(t, runs[:200], r.granted[:200])
	require.Len(t, r.granted, 256)
}

func TestOnlyThoseThatWillNotWaitAreDeniedAndDrainEvictsOnce(t *testing.T) {
	r := newRig(t, labHost("a", 1))
	r.submit(time.Second, "patient-", 2, 0)
	r.At(2*time.Second, func() {
		demand := r.demand("hasty", 0, shapeOf(t, ""))
		demand.Request.Wait = false
		virtual.Signal(r.World, wire.Request, demand)
	})
	for version := range int64(2) {
		r.At(time.Minute, func() {
			drained := wire.HostUpdate{Host: labHost("a", 1), Evict: true}
			drained.Version, drained.Status = version+2, placement.Draining
			r.announce(drained)
		})
	}
	r.runUntil(time.Hour)
	require.Len(t, r.actions, 2)
	require.Equal(t, "hasty", r.actions[0].Deny.RunID)
	require.Contains(t, r.actions[0].Deny.Message, "retry")
	require.Equal(t, "patient-0", r.actions[1].Evict.RunID)
}
