package placement_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
)

var lending = placement.Fleet{MaxGPUsPerUser: 2, Borrowing: true}

func (w *world) evicted(plan planner.Plan) (runs []string) {
	for _, e := range plan.Evict {
		l, _ := w.Lease(e.Lease)
		runs = append(runs, l.Request.Key.Run+" "+string(e.Cause))
	}
	return runs
}

func TestAJobWithoutGPUsCountsThoseThatItTiesUp(t *testing.T) {
	w := cluster(t, placement.Fleet{MaxGPUsPerUser: 2}, 8)
	for i := range 3 {
		w.submit(fmt.Sprint("cpu-", i), 0)
	}
	w.starts("cpu-0@a", "cpu-1@a")
	require.Equal(t, planner.CodeQuota, w.why("cpu-2").Code)
	w.add(gpuHost("b", 0))
	w.starts("cpu-2@b")
}

func TestBorrowersGoAfterAllWhoAreWithinTheirQuotas(t *testing.T) {
	w := cluster(t, lending, 4)
	for i := range 4 {
		w.submit(fmt.Sprint("flood-", i), 1, preemptible, priority(9))
	}
	w.submit("modest", 1, user("user-2"))
	require.Contains(t, w.why("flood-2").Message, "It can borrow room on a")
	list, _ := explain.List(&w.State, w.now)
	var listed []string
	for i, waiter := range list {
		listed = append(listed, waiter.Request.Key.Run+" "+string(waiter.Code))
		require.Equal(t, i+1, w.why(waiter.Request.Key.Run).Position)
	}
	require.Equal(t, []string{"flood-0 starting", "flood-1 starting", "modest starting", "flood-2 starting", "flood-3 quota"}, listed)
	w.starts("flood-0@a", "flood-1@a", "modest@a", "flood-2@a")
	require.Contains(t, w.why("flood-3").Message, "guarantees each user 2 GPUs (max_gpus_per_user). It borrows more as soon as")
	require.True(t, explain.Borrows(&w.State, "flood-2", w.now))
	require.False(t, explain.Borrows(&w.State, "flood-1", w.now))
}

func TestARunThatFitsAnotherFleetIsNotListedAsABorrower(t *testing.T) {
	w := cluster(t, lending, 2)
	w.running("first", "a", 2, preemptible)
	w.submit("flood", 1, preemptible, priority(9))
	w.submit("modest", 1, user("user-2"))
	w.PutFleet(placement.Fleet{Name: "other"})
	require.Equal(t, 2, w.why("flood").Position, "that fleet has no host for it")
	host := gpuHost("b", 1)
	host.Fleet = "other"
	w.add(host)
	require.Equal(t, 1, w.why("flood").Position)
}

func TestARunWithinItsQuotaEvictsTheYoungestBorrowersWhateverTheirPriority(t *testing.T) {
	w := cluster(t, lending, 5)
	for i := range 5 {
		w.running(fmt.Sprint("flood-", i), "a", 1, preemptible, priority(9))
	}
	for i := range 2 {
		w.submit(fmt.Sprint("second-", i), 1, user("user-2"))
		w.submit(fmt.Sprint("third-", i), 1, user("user-3"))
	}
	require.Equal(t, []string{"flood-4 reclaimed", "flood-3 reclaimed", "flood-2 reclaimed"}, w.evicted(w.step()))
	require.Empty(t, w.step().Evict, "the first two are within the quota")
}

func TestEvictingOneBorrowerCanBringAnotherWithinTheQuota(t *testing.T) {
	w := cluster(t, lending, 2, 2)
	w.running("old", "a", 1, preemptible)
	w.running("large", "b", 2, preemptible)
	w.running("young", "a", 1, preemptible)
	w.submit("second", 2, user("user-2"))
	w.submit("third", 1, user("user-3"))
	require.Equal(t, []string{"large reclaimed"}, w.evicted(w.step()))
}

func TestABorrowerNeitherPreemptsNorReserves(t *testing.T) {
	w := cluster(t, placement.Fleet{MaxGPUsPerUser: 2, Borrowing: true, Preemption: true, ReserveAfter: time.Second}, 4)
	w.running("own", "a", 2)
	w.running("other", "a", 2, user("user-2"), preemptible, lasts(time.Hour))
	w.submit("urgent", 1, preemptible, priority(99))
	w.wait(time.Minute)
	plan := w.step()
	require.Empty(t, plan.Evict)
	require.Empty(t, plan.Holds)
}

func TestAUsersBorrowingDoesNotStarveTheirOwnNotebook(t *testing.T) {
	w := cluster(t, lending, 4)
	w.submit("lr", 1, preemptible, sweepOf(1000, 0))
	w.step()
	w.submit("notebook", 1, priority(1))
	w.submit("too-large", 2, priority(1))
	w.RemoveLease(w.Leases()[0].ID, w.now)
	w.starts("notebook@a")
	w.RemoveLease(w.Leases()[0].ID, w.now)
	w.RemoveLease(w.Leases()[0].ID, w.now)
	w.starts("lr@a", "lr@a")
	require.Contains(t, w.why("too-large").Message, "With preemptible: true it could borrow")
}

func TestARunBorrowsBeforeItRents(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: 4})
	w.PutFleet(placement.Fleet{Name: "pool", MaxGPUsPerUser: 2, Borrowing: true})
	w.add(gpuHost("a", 4))
	w.submit("lr", 2, preemptible, sweepOf(3, 0))
	w.quote(offer("two", 2, 2))
	require.Len(t, w.starts("lr@a", "lr@a").Rentals, 1)
}

func lendingFleet(c *chaos) []placement.Fleet {
	return []placement.Fleet{{Name: "pool", Cluster: true, MaxGPUsPerUser: pick(c, 2, 4, 8), Borrowing: true}}
}

func TestNoGPUIdlesWhileARunThatMayBorrowFits(t *testing.T) {
	borrowed := 0
	eachSeed(t, lendingFleet, func(c *chaos, plan planner.Plan) {
		future := c.future()
		future.apply(plan)
		if len(plan.Holds) > 0 || plan.More {
			return
		}
		future.borrows = true
		for _, r := range future.Requests() {
			require.False(c, future.naiveFits(r, future.Leases()), "%v was left waiting", r.Key)
		}
		limit := c.Fleets()[0].MaxGPUsPerUser
		for _, user := range chaosUsers {
			firm := future.LeasesWhere(func(l *placement.Lease) bool { return !l.Request.Shape.Preemptible })
			require.LessOrEqual(c, future.gpusOf(user, "pool", firm), limit, "only preemptible runs pass the quota")
			if future.gpusOf(user, "pool", future.Leases()) > limit {
				borrowed++
			}
		}
	})
	require.Greater(t, borrowed, 500)
}

// naiveBorrowers takes away each user's youngest preemptible leases until the rest are within the quota.
func (c *chaos) naiveBorrowers() (borrowers, others []placement.Lease) {
	others = c.LeasesWhere(func(l *placement.Lease) bool { return !l.Evicting })
	for i := len(others) - 1; i >= 0; i-- {
		l := others[i]
		if l.Request.Shape.Preemptible && c.gpusOf(l.Request.User, "pool", others[i:i+1]) > 0 && c.gpusOf(l.Request.User, "pool", others) > c.Fleets()[0].MaxGPUsPerUser {
			borrowers, others = append(borrowers, l), slices.Delete(others, i, i+1)
		}
	}
	return borrowers, others
}

func TestARunWithinItsQuotaWaitsOnlyForBorrowersToStop(t *testing.T) {
	reclaimed := 0
	eachSeed(t, lendingFleet, func(c *chaos, plan planner.Plan) {
		borrowers, others := c.naiveBorrowers()
		for _, e := range plan.Evict {
			require.True(c, slices.ContainsFunc(borrowers, func(l placement.Lease) bool { return l.ID == e.Lease }), "lease %d was not borrowing", e.Lease)
		}
		if reclaimed += len(plan.Evict); len(plan.Evict) > 0 {
			c.checkFirstEvictionsAreNeeded(plan)
		}
		if len(plan.Leases)+len(plan.Holds) > 0 {
			return // they may have taken what a later run would have had
		}
		for _, r := range c.Requests() {
			own := c.LeasesWhere(func(l *placement.Lease) bool {
				return l.Request.User == r.User || r.Sweep != nil && l.Request.SweepID() == r.Sweep.ID
			})
			staying := append(slices.DeleteFunc(slices.Clone(others), func(l placement.Lease) bool {
				return slices.ContainsFunc(own, func(o placement.Lease) bool { return o.ID == l.ID })
			}), own...)
			require.False(c, c.naiveFits(r, staying), "%v would fit without the borrowers, and evicts none", r.Key)
		}
	})
	require.Greater(t, reclaimed, 30)
}

// If nothing arrives or ends by itself, evictions die down.
func TestNoRunsEvictEachOtherInALoop(t *testing.T) {
	evictions := 0
	eachSeed(t, func(c *chaos) []placement.Fleet {
		fleets := lendingFleet(c)
		fleets[0].Preemption = c.IntN(2) == 0
		return fleets
	}, func(c *chaos, plan planner.Plan) {
		future, times := c.future(), map[placement.Key]int{}
		for len(plan.Evict) > 0 || plan.More {
			future.apply(plan)
			for _, l := range future.LeasesWhere(func(l *placement.Lease) bool { return l.Evicting }) {
				evictions++
				times[l.Request.Key]++
				require.LessOrEqual(c, times[l.Request.Key], 2, "%v is evicted again and again", l.Request.Key)
				future.retry(l)
			}
			future.wait(time.Second)
			plan = future.decide()
		}
	})
	require.Greater(t, evictions, 50)
}
