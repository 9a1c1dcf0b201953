package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/testkit/statetest"
	"github.com/berth-run/berth/spec"
)

func cloud(t testing.TB, limits placement.Cloud) *world {
	limits.IdleDuration = time.Hour
	return newWorld(t, placement.Fleet{Name: "cloud", Cluster: true, Cloud: &limits})
}

func offer(key string, gpus int, price float64, changes ...func(*placement.Quote)) placement.Quote {
	q := placement.Quote{Fleet: "cloud", OfferKey: key, Host: gpuHost("", gpus), CanCluster: true}
	q.Host.Backend, q.Host.Region, q.Host.Zone, q.Host.InstanceType = "aws", "east", "east-1", key
	q.Host.Price, q.Host.Docker = price, true
	for _, change := range changes {
		change(&q)
	}
	return q
}

func single(q *placement.Quote)               { q.Single = true }
func zone(name string) func(*placement.Quote) { return func(q *placement.Quote) { q.Host.Zone = name } }

// quote gives the same offers to every shape.
func (w *world) quote(quotes ...placement.Quote) {
	statetest.QuoteAll(&w.State, quotes, w.now)
}

// rents steps, and expects exactly these rentals in order, each written as "run:offer+offer".
func (w *world) rents(want ...string) planner.Plan {
	w.Helper()
	plan := w.step()
	var got []string
	for _, r := range plan.Rentals {
		text := r.For.Run + ":" + r.Quotes[0].OfferKey
		for _, q := range r.Quotes[1:] {
			text += "+" + q.OfferKey
		}
		got = append(got, text)
	}
	require.Equal(w, want, got)
	return plan
}

// idleMachine rents a machine for a run that has since ended.
func (w *world) idleMachine(q placement.Quote, options ...runOption) {
	w.submit("earlier", q.Host.GPUs, options...)
	w.quote(q)
	w.rents("earlier:" + q.OfferKey)
	w.Dequeue(placement.Key{Run: "earlier"})
	w.setStatus(fmt.Sprint("m", w.machines), placement.Ready)
}

func TestOwnHostsThenIdleThenBootingThenNew(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	w.idleMachine(offer("one", 1, 1))
	w.PutFleet(placement.Fleet{Name: "pool"})
	w.add(gpuHost("own", 1))
	for i := range 11 {
		w.submit(fmt.Sprint("run-", i), 1)
	}
	w.quote(offer("eight", 8, 20), offer("cheaper", 1, 1))
	require.Equal(t, []string{"run-0@own", "run-1@m1"}, placed(w.rents("run-2:eight", "run-10:eight")))
	require.Empty(t, w.rents().Retire)
	require.Equal(t, "It is waiting for m2 to boot.", w.why("run-9").Message)

	w.finish("run-0")
	require.Equal(t, []placement.Retirement{{"m3", placement.RetireUnwanted}}, w.starts("run-2@own").Retire, "a run takes whatever is ready first")
}

func TestManyRunsOfOneShapeAskForQuotesOnce(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	var r placement.Request
	for i := range 1000 {
		r = w.submit(fmt.Sprint("run-", i), 1, user(fmt.Sprint("user-", i%7)), noWait)
	}
	require.Equal(t, planner.Plan{WantQuotes: []planner.QuoteWant{{Shape: r.Shape, Key: r.Shape.Key(), Fleets: []string{"cloud"}, Missing: true}}}, w.decide())

	w.quote()
	plan := w.decide()
	require.Len(t, plan.Denied, 1000)
	require.Equal(t, planner.CodeNoOffers, plan.Denied[0].Code)
	require.False(t, plan.WantQuotes[0].Missing)

	w.quote(offer("one", 1, 1))
	plan = planner.Decide(&w.State, w.now, 200, explain.Summary)
	require.Len(t, plan.Rentals, 200)
	require.True(t, plan.More)

	w.wait(planner.QuoteLife)
	plan = w.rents()
	require.Empty(t, plan.Denied)
	require.True(t, plan.WantQuotes[0].Missing, "old quotes are not acted on")
}

func TestASoldOutOfferFallsThroughToTheNext(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: 1})
	w.submit("run", 1, noWait)
	w.quote(offer("first", 1, 3), offer("second", 1, 1))
	for i, key := range []string{"first", "second"} {
		w.rents("run:" + key)
		require.Empty(t, w.rents().WantQuotes, "nobody could rent, so the broker needs no timer")
		w.RemoveHost(fmt.Sprint("m", i+1))
		w.SetOfferAside(key, w.now.Add(time.Minute), w.now)
	}
	plan := w.rents()
	require.Len(t, plan.Denied, 1)
	require.Equal(t, w.now.Add(time.Minute), plan.NextCheck)
	require.Equal(t, []string{"first", "second"}, w.OffersAside(w.now))
}

func TestAMarketplaceOfferIsRentedOnce(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	w.submit("low", 1, noWait)
	w.submit("high", 1, priority(2))
	w.submit("middle", 1, priority(1))
	w.quote(offer("best", 1, 1, single), offer("next", 1, 2, single))
	require.Empty(t, w.rents("high:best", "middle:next").Denied, "the next quotes may hold more")
	w.rents()
}

func TestAQuoteThatTheRunCouldNotUseIsSkipped(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	w.submit("run", 2)
	w.quote(offer("small", 1, 1), offer("elsewhere", 2, 1, func(q *placement.Quote) { q.Fleet = "gone" }), offer("right", 2, 2))
	w.rents("run:right")
}

func TestPriorityGetsAScarceSlot(t *testing.T) {
	for name, limits := range map[string]placement.Cloud{"nodes": {Max: 1}, "spend": {Max: placement.Unlimited, MaxHourlySpend: 2.5}} {
		t.Run(name, func(t *testing.T) {
			w := cloud(t, limits)
			low := w.submit("low", 1)
			w.submit("high", 2, priority(1))
			w.SetQuotes(low.Shape.Key(), []placement.Quote{offer("one", 1, 1)}, w.now)
			w.rents() // The higher run's quotes have yet to come.
			w.quote(offer("one", 1, 1), offer("two", 2, 2))
			w.rents("high:two")
			require.Equal(t, planner.CodeFleetLimit, w.why("low").Code)
		})
	}
}

func TestTheSpendCapTakesTheFirstOfferThatFits(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: placement.Unlimited, MaxHourlySpend: 0.3})
	for _, name := range []string{"a", "b", "c"} {
		w.submit(name, 1, noWait)
	}
	w.quote(offer("good", 1, 0.2), offer("cheap", 1, 0.1))
	plan := w.rents("a:good", "b:cheap")
	require.Equal(t, "Renting for it would pass a limit: fleet cloud spends $0.30 of $0.30 an hour (max_hourly_spend).", plan.Denied[0].Message)
}

func TestRentAfter(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	patient := w.submit("patient", 1, rentAfter(30*time.Minute), noWait)
	due := patient.Queued.Add(30 * time.Minute)
	require.Equal(t, planner.Plan{NextCheck: due}, w.decide())

	w.wait(10 * time.Minute)
	require.NotNil(t, w.why("patient").WantQuotes)
	why := explain.Preview(&w.State, patient, []placement.Quote{offer("one", 1, 2.5)}, w.now)
	require.Equal(t, explain.Why{Code: planner.CodeRentAfter, Position: 1, RentAt: due, RentPrice: 2.5, Hosts: []explain.HostReason{},
		Message: "It waits 30m for existing machines before it rents (rent_after). That is 20m from now. " +
			"Starting now would cost $2.50 an hour: submit it without rent_after to do so."}, why)

	w.now = due
	w.quote(offer("one", 1, 2.5))
	w.rents("patient:one")
}

func TestARunThatMayNotRentYetHoldsUpNobody(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	w.submit("old", 1, rentAfter(time.Minute))
	w.wait(time.Minute)
	for i := range 5 {
		w.submit(fmt.Sprint("fresh-", i), 1, rentAfter(time.Minute), priority(1))
	}
	w.quote(offer("one", 1, 1))
	w.rents("old:one")
	w.rents()
}

func TestRunsThatNeverRent(t *testing.T) {
	for name, change := range map[string]func(*placement.Shape){
		"creation_policy: reuse": func(s *placement.Shape) { s.ReuseOnly = true },
		"instances":              func(s *placement.Shape) { s.Instances = []spec.InstanceSelector{{Name: "x"}} },
		"another fleet":          func(s *placement.Shape) { s.Fleets = []string{"pool"} },
		"more nodes than max":    func(s *placement.Shape) { s.Groups[0].Nodes = 3 },
	} {
		t.Run(name, func(t *testing.T) {
			w := cloud(t, placement.Cloud{Max: 2})
			w.submit("run", 1, shaped(change))
			w.quote(offer("one", 1, 1))
			require.Equal(t, planner.Plan{}, w.decide())
			require.Equal(t, planner.CodeNeverFits, w.why("run").Code)
		})
	}
}

func TestAContainerMachineServesOnlyItsImage(t *testing.T) {
	image := func(hash string) runOption { return shaped(func(s *placement.Shape) { s.Runtime.Image = hash }) }
	w := cloud(t, placement.Cloud{Max: placement.Unlimited})
	w.idleMachine(offer("pod", 1, 1, func(q *placement.Quote) { q.Host.Container, q.Host.Docker = true, false }), image("first"))
	w.submit("other", 1, image("second"))
	w.submit("none", 1)
	w.submit("same", 1, image("first"))
	w.starts("same@m1")
}

func TestAGangRentsInOneZoneOrNotAtAll(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: 3})
	w.submit("gang", 8, nodes(2))
	loner := offer("loner", 8, 1, func(q *placement.Quote) { q.CanCluster = false })
	w.quote(loner, offer("x", 8, 2, single), offer("y", 8, 2, single, zone("east-2")))
	w.rents()
	require.Equal(t, planner.CodeNoOffers, w.why("gang").Code)

	w.submit("second", 8, nodes(2))
	w.quote(loner, offer("x", 8, 2, single), offer("z", 8, 3, zone("east-3")))
	require.True(t, w.rents("gang:z+z").Rentals[0].Gang)
	require.Equal(t, planner.CodeFleetLimit, w.why("second").Code)

	w.setStatus("m1", placement.Ready)
	w.submit("small", 1, shaped(func(s *placement.Shape) { s.ReuseOnly = true }))
	require.Equal(t, []planner.Hold{{For: placement.Key{Run: "gang"}, Kind: planner.HoldRental, Fleet: "cloud", Hosts: []string{"m1"}}}, w.starts().Holds)
	w.setStatus("m2", placement.Ready)
	w.starts("gang@m1,m2")
}

func TestAGangRentsOnlyWhatItLacks(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: 3})
	w.idleMachine(offer("big", 8, 9))
	w.submit("gang", 8, nodes(3))
	w.quote(offer("far", 8, 8, zone("east-2")), offer("big", 8, 9))
	w.rents("gang:big+big")
}

func TestEachGroupRentsFromItsOwnQuotes(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: 3})
	w.submit("ray", 8, nodes(2), shaped(func(s *placement.Shape) { s.Groups = append(s.Groups, placement.Group{Nodes: 1}) }))
	head := func(q *placement.Quote) { q.Group = 1 }
	w.quote(offer("big", 8, 9), offer("far", 0, 0.1, head, zone("east-2")), offer("cpu", 0, 0.2, head))
	w.rents("ray:big+big+cpu")
	require.Empty(t, w.rents().Retire)
}

func TestAGangThatFallsShortGivesAllBack(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: 3})
	w.submit("gang", 8, nodes(3))
	w.quote(offer("big", 8, 9))
	w.rents("gang:big+big+big")
	w.setStatus("m1", placement.Ready)
	w.RemoveHost("m3")
	until := w.now.Add(time.Minute)
	w.SetRentingAside(placement.Key{Run: "gang"}, until, w.now)
	plan := w.rents()
	require.ElementsMatch(t, []placement.Retirement{{"m1", placement.RetireGangShort}, {"m2", placement.RetireGangShort}}, plan.Retire)
	require.Equal(t, until, plan.NextCheck)
	require.Equal(t, planner.CodeBackoff, w.why("gang").Code)

	w.now = until
	w.RemoveHost("m1")
	w.submit("small", 8)
	w.quote(offer("big", 8, 9))
	w.rents() // The machine that is still being deleted counts, and the gang keeps its claim on the other slots.
	w.RemoveHost("m2")
	w.rents("gang:big+big+big")
}
