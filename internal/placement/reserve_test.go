package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
)

// waitUnderStream is how long an 8-GPU run waits while 1-GPU runs of 16 minutes keep two hosts full, up to a day.
func waitUnderStream(t *testing.T, f placement.Fleet, options ...runOption) time.Duration {
	w := cluster(t, f, 8, 8)
	ends := map[int][]string{}
	for i := range 16 {
		name := fmt.Sprint("fill-", i)
		w.running(name, string(rune('a'+i%2)), 1, options...)
		ends[i+1] = []string{name}
	}
	w.submit("large", 8)
	for minute := 1; minute <= 24*60; minute++ {
		w.wait(time.Minute)
		w.finish(ends[minute]...)
		w.submit(fmt.Sprint("small-", minute), 1, options...)
		for _, l := range w.step().Leases {
			if l.Request.Key.Run == "large" {
				return time.Duration(minute) * time.Minute
			}
			ends[minute+16] = append(ends[minute+16], l.Request.Key.Run)
		}
	}
	return placement.Forever
}

func TestReservationBoundsTheWaitOfALargeRun(t *testing.T) {
	require.Equal(t, placement.Forever, waitUnderStream(t, placement.Fleet{}), "without a reservation it starves")
	reserving := placement.Fleet{ReserveAfter: 15 * time.Minute}
	require.LessOrEqual(t, waitUnderStream(t, reserving), 31*time.Minute)
	require.LessOrEqual(t, waitUnderStream(t, reserving, lasts(16*time.Minute)), 31*time.Minute)
}

// reserved has a ready to take a run of 8 GPUs an hour from now, and b full for ever.
func reserved(t *testing.T, holder ...runOption) *world {
	w := cluster(t, placement.Fleet{ReserveAfter: 10 * time.Minute}, 8, 8)
	w.running("holder", "a", 4, holder...)
	w.running("service", "b", 8, endless)
	large := w.submit("large", 8, priority(5))
	require.Equal(t, planner.Plan{NextCheck: large.Queued.Add(10 * time.Minute)}, w.decide())
	w.wait(10 * time.Minute)
	return w
}

func TestWhoMayUseAReservedHost(t *testing.T) {
	known := lasts(70 * time.Minute)
	for name, c := range map[string]struct {
		holder, run []runOption
		want        bool
	}{
		"a run with no max_duration":   {holder: []runOption{known}},
		"one that ends in time":        {holder: []runOption{known}, run: []runOption{lasts(59 * time.Minute)}, want: true},
		"one that ends too late":       {holder: []runOption{known}, run: []runOption{lasts(61 * time.Minute)}},
		"none if the start is unknown": {run: []runOption{lasts(time.Second)}},
		"one that ranks above":         {run: []runOption{priority(6)}, want: true},
		"not a later equal":            {run: []runOption{priority(5)}},
	} {
		t.Run(name, func(t *testing.T) {
			w := reserved(t, c.holder...)
			w.submit("small", 1, c.run...)
			require.Equal(t, c.want, len(w.step().Leases) == 1)
			if !c.want {
				why := w.why("small")
				require.Equal(t, planner.CodeReserved, why.Code)
				require.Equal(t, placement.Key{Run: "large"}, why.Blocking[0])
			}
		})
	}
}

func TestAReservationIsShownAndLeavesOtherHostsOpen(t *testing.T) {
	w := reserved(t, lasts(70*time.Minute))
	holder, _ := w.LeaseOf(placement.Key{Run: "holder"})
	start := holder.Since.Add(70 * time.Minute)
	w.add(gpuHost("c", 4))
	w.submit("small", 4)
	plan := w.starts("small@c")
	require.Equal(t, []planner.Hold{{For: placement.Key{Run: "large"}, Kind: planner.HoldReservation, Fleet: "pool", Hosts: []string{"a"}, Start: start}}, plan.Holds)
	require.Zero(t, plan.NextCheck)
	why := w.why("large")
	require.Equal(t, start, why.EstimatedStart)
	require.Contains(t, why.Message, "It has reserved a")
}

func TestNothingIsReservedInVain(t *testing.T) {
	for name, c := range map[string]struct {
		tenant, run []runOption
		cap         int
	}{
		"a service is in the way": {tenant: []runOption{endless}},
		"it never fits":           {run: []runOption{nodes(2)}},
		"it is over its cap":      {cap: 8},
	} {
		t.Run(name, func(t *testing.T) {
			w := cluster(t, placement.Fleet{ReserveAfter: time.Minute, MaxGPUsPerUser: c.cap}, 8)
			w.running("tenant", "a", 1, c.tenant...)
			w.submit("large", 8, c.run...)
			require.Equal(t, planner.Plan{}, w.decide(), "not even a timer")
			w.wait(time.Hour)
			w.submit("small", 1)
			require.Empty(t, w.starts("small@a").Holds)
		})
	}
}

func TestTheFirstRunThatHasWaitedLongEnoughReserves(t *testing.T) {
	w := cluster(t, placement.Fleet{ReserveAfter: time.Minute}, 8, 8)
	w.running("tenant", "a b", 1)
	w.submit("old", 8)
	w.submit("old-too", 8)
	w.wait(time.Minute)
	fresh := w.submit("fresh", 8, priority(1))
	plan := w.decide()
	require.Len(t, plan.Holds, 1)
	require.Equal(t, "old", plan.Holds[0].For.Run)
	require.Equal(t, fresh.Queued.Add(time.Minute), plan.NextCheck)
	w.now = plan.NextCheck
	require.Equal(t, "fresh", w.decide().Holds[0].For.Run)
}

func TestAGangReservesTheHostsThatEmptyFirst(t *testing.T) {
	w := cluster(t, placement.Fleet{ReserveAfter: time.Nanosecond}, 8, 8, 8, 8)
	w.running("unknown", "a", 1)
	w.running("late", "b", 1, lasts(3*time.Hour))
	w.running("soon", "c", 8, lasts(time.Hour))
	w.submit("gang", 8, nodes(2))
	w.submit("backfill", 8, lasts(30*time.Minute))
	require.Equal(t, []string{"d", "c"}, w.starts("backfill@d").Holds[0].Hosts)
}

func TestARunOverItsCapBlocksNobody(t *testing.T) {
	w := cluster(t, placement.Fleet{MaxGPUsPerUser: 4, Preemption: true}, 8)
	w.submit("first", 3, priority(9))
	w.submit("over", 2, priority(9))
	w.submit("other-user", 2, user("user-2"), preemptible)
	w.submit("within", 1)
	require.Empty(t, w.starts("first@a", "other-user@a", "within@a").Holds)
	why := w.why("over")
	require.Equal(t, planner.CodeQuota, why.Code)
	require.Equal(t, keys("first", "within"), why.Blocking)
	w.finish("first")
	w.starts("over@a")
}

func TestTheCapCountsAllOfAGang(t *testing.T) {
	w := cluster(t, placement.Fleet{MaxGPUsPerUser: 7}, 8, 8)
	w.submit("gang", 4, nodes(2))
	w.starts()
	require.Contains(t, w.why("gang").Message, "It alone would have more GPUs than it may")
}
