package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
)

func TestAnIdleMachineGoesAfterTheShorterIdleDuration(t *testing.T) {
	for run, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, 9 * time.Hour: time.Hour, placement.Forever: time.Hour} {
		w := cloud(t, placement.Cloud{Max: 1})
		w.idleMachine(offer("one", 1, 1), shaped(func(s *placement.Shape) { s.IdleDuration = run }))
		w.submit("run", 1)
		w.starts("run@m1")
		w.wait(24 * time.Hour)
		require.Equal(t, planner.Plan{}, w.decide())
		w.finish("run")
		w.setStatus("m1", placement.Ready) // An update does not restart the clock, nor turn it back.
		require.Equal(t, planner.Plan{NextCheck: w.now.Add(want)}, w.decide())
		w.wait(want)
		require.Equal(t, planner.Plan{Retire: []placement.Retirement{{"m1", placement.RetireIdle}}}, w.step())
		require.Equal(t, planner.Plan{}, w.decide())
	}
}

func TestABootingMachineThatNobodyWantsGoesAtOnce(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: 1})
	w.submit("run", 1, shaped(func(s *placement.Shape) { s.IdleDuration = placement.Forever }))
	w.quote(offer("one", 1, 1))
	w.rents("run:one")
	w.Dequeue(placement.Key{Run: "run"})
	require.Equal(t, planner.Plan{Retire: []placement.Retirement{{"m1", placement.RetireUnwanted}}}, w.decide())
}

func TestAFleetStartsAtItsTargetAndShrinksToItsMinimum(t *testing.T) {
	w := cloud(t, placement.Cloud{Min: 1, Target: 3, Max: 5})
	require.True(t, w.decide().WantQuotes[0].Missing)
	w.quote(offer("only", 1, 1, single), offer("far", 1, 1, zone("east-2")), offer("near", 1, 2))
	w.rents(":only", ":near", ":near")
	require.Equal(t, planner.Plan{}, w.decide())
	for i := range 3 {
		w.setStatus(fmt.Sprint("m", i+1), placement.Ready)
		w.wait(time.Second)
	}
	w.wait(time.Hour)
	require.Equal(t, planner.Plan{Retire: []placement.Retirement{{"m1", placement.RetireIdle}, {"m2", placement.RetireIdle}}}, w.step())
	w.RemoveHost("m1")
	w.RemoveHost("m2")
	require.Equal(t, planner.Plan{}, w.decide())

	w.setStatus("m3", placement.Unreachable)
	w.quote(offer("near", 1, 2))
	require.Equal(t, []placement.Retirement{{"m3", placement.RetireIdle}}, w.rents(":near").Retire, "a dead machine does not fill the minimum")
}

func TestAFleetAboveItsMaximumShrinksThoughRunsWait(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: 2})
	for _, name := range []string{"a", "b", "c"} {
		w.submit(name, 1)
	}
	w.quote(offer("one", 1, 1))
	w.rents("a:one", "b:one")
	w.setStatus("m1", placement.Ready)
	w.setStatus("m2", placement.Ready)
	w.starts("a@m1", "b@m2")
	f, _ := w.Fleet("cloud")
	f.Cloud = &placement.Cloud{Max: 1, Shape: f.Cloud.Shape}
	w.PutFleet(f)
	require.Equal(t, planner.Plan{}, w.decide(), "busy machines stay")
	w.finish("a")
	require.Equal(t, []placement.Retirement{{"m1", placement.RetireOverLimit}}, w.starts().Retire)

	w.RemoveFleet("cloud")
	w.finish("b")
	require.Equal(t, []placement.Retirement{{"m2", placement.RetireNoFleet}}, w.starts().Retire)
}

func TestAnIdleMachineMakesWayForOneThatIsNeeded(t *testing.T) {
	for name, limits := range map[string]placement.Cloud{"nodes": {Max: 1}, "spend": {Max: placement.Unlimited, MaxHourlySpend: 9}} {
		t.Run(name, func(t *testing.T) {
			w := cloud(t, limits)
			w.idleMachine(offer("one", 1, 1))
			w.submit("large", 8, priority(1), noWait)
			w.submit("lower", 1)
			w.quote(offer("one", 1, 1), offer("eight", 8, 9))
			require.Equal(t, planner.CodeProvisioning, w.why("large").Code)
			require.Equal(t, planner.Plan{Retire: []placement.Retirement{{"m1", placement.RetireReplaced}}, More: true}, withoutWants(w.step()))
			require.Equal(t, planner.Plan{}, withoutWants(w.step()), "it still counts until it is gone")
			w.RemoveHost("m1")
			w.rents("large:eight")
		})
	}
}

func withoutWants(plan planner.Plan) planner.Plan {
	plan.WantQuotes = nil
	return plan
}

func TestAnIdleMachineIsNotGivenBackInVain(t *testing.T) {
	for name, c := range map[string]struct {
		quotes []placement.Quote
		peer   bool
	}{
		"there is nothing to rent": {},
		"the offer is too dear":    {quotes: []placement.Quote{offer("eight", 8, 10)}},
		"an equal run can use it":  {quotes: []placement.Quote{offer("eight", 8, 9)}, peer: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := cloud(t, placement.Cloud{Max: 1, MaxHourlySpend: 9})
			w.idleMachine(offer("one", 1, 1))
			w.submit("large", 8, noWait)
			if c.peer {
				w.submit("peer", 1)
			}
			w.quote(c.quotes...)
			plan := w.rents()
			require.Empty(t, plan.Retire)
			require.Len(t, plan.Denied, 1)
		})
	}
}

func TestAFleetWithoutHostAccessKeepsItsMinimum(t *testing.T) {
	w := cloud(t, placement.Cloud{Min: 1, Max: 2})
	f, _ := w.Fleet("cloud")
	f.NoHostAccess = true
	w.PutFleet(f)
	w.submit("direct", 1)
	w.quote(offer("one", 1, 1))
	w.rents(":one")
	require.Contains(t, w.why("direct").Message, "Give the run an image")
}
