package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
)

func sweepOf(points, maxRunning int) runOption {
	return func(r *placement.Request) {
		r.Seq, r.Wait, r.Key.Replica, r.Sweep = 1, true, 0, &placement.Sweep{ID: r.Key.Run, MaxRunning: maxRunning, Points: points}
	}
}

// retry ends a lease and has its run ask again, as after an interruption.
func (w *world) retry(l placement.Lease) {
	w.RemoveLease(l.ID, w.now)
	l.Request.Seq += 2
	w.Enqueue(l.Request)
}

func TestTheBlockOfAPointThatEndsGoesToTheNextPoint(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 3)
	w.submit("lr", 1, priority(5), sweepOf(4, 2))
	w.submit("low-1", 1)
	w.submit("low-2", 1)
	w.starts("lr@a", "lr@a", "low-1@a")
	require.Equal(t, planner.CodeMaxRunning, w.why("lr").Code)

	w.RemoveLease(w.Leases()[0].ID, w.now)
	w.starts("lr@a")
	interrupted := w.Leases()[0]
	w.retry(interrupted)
	w.starts(interrupted.Request.Key.Run + "@a")
	w.finish(interrupted.Request.Key.Run, "low-1")
	w.starts("lr@a", "low-2@a")
	require.Zero(t, w.Waiting())
}

func TestAHundredFreeBlocksAllGoToASweep(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 50, 50)
	w.submit("low", 1)
	w.submit("lr", 1, priority(1), sweepOf(1_000_000, 0))
	size := w.EncodedSize()
	require.Less(t, size, 3000)
	require.Len(t, w.step().Leases, 100)
	require.Equal(t, 100, w.PointsRunning("lr"))
	sweep, _ := w.Request(placement.Key{Run: "lr"})
	require.Equal(t, 999_900, sweep.NewPoints())
}

func TestAWithdrawnPointGoesBackToItsSweep(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 2)
	before := w.submit("lr", 1, sweepOf(2, 0))
	w.step()
	for _, l := range w.Leases() {
		w.Requeue(l.ID, w.now)
	}
	require.Equal(t, []placement.Request{before}, w.Requests())
}

func TestASweepsPriorityIsThatOfItsPoints(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 2)
	w.submit("lr", 1, sweepOf(3, 0))
	w.step()
	w.retry(w.Leases()[0])
	w.reprioritise("lr", 9)
	for _, r := range append(w.Requests(), w.Leases()[0].Request) {
		require.Equal(t, 9, r.Priority)
	}
}

func TestASweepRentsAndPreemptsForNoMorePointsThanMayRun(t *testing.T) {
	w := cluster(t, placement.Fleet{Preemption: true}, 4)
	for i := range 4 {
		w.running(fmt.Sprint("low-", i), "a", 1, preemptible)
	}
	w.submit("lr", 1, priority(1), sweepOf(100, 3))
	require.Len(t, w.step().Evict, 3)
	require.Empty(t, w.step().Evict)

	w = newWorld(t, placement.Fleet{Name: "cloud", Cloud: &placement.Cloud{Max: 10, IdleDuration: time.Hour}})
	w.submit("lr", 2, sweepOf(100, 3))
	w.quote(offer("two", 2, 2))
	require.Len(t, w.step().Rentals, 3)
	require.False(t, acts(w.step()))
}

// Points that are granted in a pass get the very blocks that as many separate runs would have got.
func TestASweepIsPlacedAsItsPointsWouldBeOneByOne(t *testing.T) {
	points := 0
	eachSeed(t, everything, func(c *chaos, plan planner.Plan) {
		apart := &world{TB: c.TB, State: *c.Clone(), now: c.now}
		for _, r := range c.Requests() {
			if r.Sweep != nil && r.Sweep.MaxRunning > 0 {
				return
			}
			for i := range r.NewPoints() {
				point := r.WithPoints(1)
				point.Key.Replica = i
				apart.Enqueue(point)
			}
			points += r.NewPoints()
		}
		want := apart.decide()
		require.Equal(c, placed(want), placed(plan))
		require.Len(c, plan.Evict, len(want.Evict))
	})
	require.Greater(t, points, 1000)
}

func TestNoPointIsLostOrMadeTwice(t *testing.T) {
	for seed := range uint64(50) {
		c := &chaos{world: cluster(t, placement.Fleet{}, 4, 2), Rand: rand.New(rand.NewPCG(seed, 0))}
		total, limit, ended := 1+c.IntN(30), c.IntN(5), map[string]bool{}
		c.submit("lr", pick(c, 1, 2), sweepOf(total, limit))
		for c.step(); c.LeaseCount() > 0; c.step() {
			require.True(t, limit == 0 || c.LeaseCount() <= limit)
			switch l := pick(c, c.Leases()...); c.IntN(3) {
			case 0:
				c.Requeue(l.ID, c.now)
			case 1:
				c.retry(l)
			default:
				require.False(t, ended[l.Request.Key.Run])
				ended[l.Request.Key.Run] = c.RemoveLease(l.ID, c.now)
			}
		}
		require.Len(t, ended, total)
		require.Zero(t, c.Waiting())
	}
}

// pointsOf counts the leases of a sweep's points.
func pointsOf(sweepID string, leases []placement.Lease) int {
	return len(slices.DeleteFunc(slices.Clone(leases), func(l placement.Lease) bool { return l.Request.SweepID() != sweepID }))
}
