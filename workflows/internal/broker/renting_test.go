package broker_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

const bootTakes = 2 * time.Minute

func (r *rig) findOffers(search wire.OfferSearch) (wire.FoundOffers, error) {
	r.searches = append(r.searches, r.Now())
	if r.Now() < r.cloudDownUntil {
		return wire.FoundOffers{Shapes: slices.Repeat([]wire.Quoted{{Missing: "aws is slow to answer", Unsure: true}}, len(search.Wants))}, nil
	}
	var index placement.QuoteIndex
	quotes := index.Add(slices.DeleteFunc(slices.Clone(r.quotes), func(q placement.Quote) bool {
		return slices.ContainsFunc(search.Avoid, func(prefix string) bool { return strings.HasPrefix(q.OfferKey, prefix) })
	}))
	return wire.FoundOffers{Quotes: index.Table, Shapes: slices.Repeat([]wire.Quoted{{Quotes: quotes}}, len(search.Wants))}, nil
}

// newCloud returns a rig with one cloud fleet. soldOut says which of the machines ordered cannot be had.
func newCloud(t *testing.T, keys string, soldOut func(wire.Rental) bool, offers ...string) *rig {
	r := newRig(t)
	config, _, err := spec.Parse("", []byte("type: fleet\nname: cloud\nplacement: cluster\n"+keys))
	require.NoError(t, err)
	r.recovery.State.PutFleet(placement.FleetOf(config.Fleet))
	for _, key := range offers {
		host := labHost("", 1)
		host.Version, host.Fleet, host.Rented, host.Backend, host.Region, host.Price = 0, "cloud", true, "aws", "west", 1
		r.quotes = append(r.quotes, placement.Quote{Fleet: "cloud", OfferKey: key, Host: host, CanCluster: true})
	}
	r.onAction = func(action wire.Action) {
		switch {
		case action.Retire != nil:
			r.After(time.Second, func() {
				r.announce(wire.HostUpdate{Host: placement.Host{ID: action.Retire.InstanceID, Version: 9}, Gone: true})
			})
		case action.Rent != nil:
			update, takes := wire.HostUpdate{Host: action.Rent.Host}, bootTakes
			update.Version, update.Status = 2, placement.Ready
			if soldOut(*action.Rent) {
				update.Gone, update.Avoid, takes = true, action.Rent.OfferKey, time.Second
			}
			r.After(takes, func() { r.announce(update) })
		}
	}
	return r
}

func inStock(wire.Rental) bool { return false }

// story lists the rentals and returns.
func (r *rig) story() []string {
	var lines []string
	for _, action := range r.actions {
		if action.Rent != nil {
			lines = append(lines, "rent "+action.Rent.OfferKey+" for "+action.Rent.RunID)
		} else if action.Retire != nil {
			lines = append(lines, "return "+string(action.Retire.Reason))
		}
	}
	return lines
}

func TestASoldOutOfferFallsThroughAndTheMachineGoesBackWhenIdle(t *testing.T) {
	r := newCloud(t, "nodes: 0..1\nidle_duration: 3m", func(o wire.Rental) bool { return o.OfferKey == "first" }, "first", "second")
	r.submit(time.Second, "run-", 1, 0)
	r.At(time.Hour, func() { r.release("run-0") })
	r.At(time.Hour+179*time.Second, func() { require.Len(t, r.story(), 2) })
	state := r.runUntil(time.Hour + 182*time.Second)
	require.Equal(t, []string{"rent first for run-0", "rent second for run-0", "return idle"}, r.story())
	require.Equal(t, []string{"run-0"}, r.granted)
	require.Empty(t, state.Hosts())
}

func TestAMachineThatNobodyWantsIsDeletedWhileItBoots(t *testing.T) {
	r := newCloud(t, "nodes: 0..1\nidle_duration: 3d", inStock, "only")
	r.submit(time.Second, "run-", 1, 0)
	r.At(10*time.Second, func() { r.release("run-0") })
	r.runUntil(11 * time.Second)
	require.Equal(t, []string{"rent only for run-0", "return unwanted"}, r.story())
}

func TestTheLastSlotOfAFleetGoesToTheHigherPriority(t *testing.T) {
	r := newCloud(t, "nodes: 0..1", inStock, "only")
	r.submit(time.Second, "low-", 1, 10)
	r.submit(time.Minute, "high-", 1, 90)
	r.runUntil(time.Hour)
	require.Equal(t, []string{"high-0"}, r.granted)
}

func TestTheCloudTimerSlowsDownAndRunsOnlyForWaiters(t *testing.T) {
	r := newCloud(t, "nodes: 0..5", inStock)
	runs := r.submit(time.Hour, "run-", 1000, 0)
	for _, run := range runs {
		r.At(time.Hour+8*time.Minute, func() { r.release(run) })
	}
	r.runUntil(24 * time.Hour)
	var seconds []int
	for _, at := range r.searches {
		seconds = append(seconds, int((at - time.Hour).Seconds()))
	}
	require.Equal(t, []int{0, 15, 45, 105, 225, 345, 465}, seconds)
}

func TestAGangThatFallsShortGivesAllBackAndRestsLongerEachTime(t *testing.T) {
	var rented []time.Duration
	var r *rig
	r = newCloud(t, "nodes: 0..4", func(wire.Rental) bool {
		rented = append(rented, r.Now())
		return len(rented)%2 == 0
	}, "a", "b", "c", "d")
	r.At(time.Second, func() { virtual.Signal(r.World, wire.Request, r.demand("gang", 0, shapeOf(t, "nodes: 2"))) })
	state := r.runUntil(6 * time.Minute)

	require.Equal(t, []string{"rent a for gang", "rent a for gang", "return gang_short"}, r.story()[:3])
	require.Len(t, rented, 6)
	require.InDelta(t, 61, (rented[2] - rented[0]).Seconds(), 1)
	require.InDelta(t, 121, (rented[4] - rented[2]).Seconds(), 1)
	require.Empty(t, r.granted)
	require.Empty(t, state.Hosts())
}

func TestASearchThatABackendFailedIsRepeatedBeforeARunIsDenied(t *testing.T) {
	impatient := func(downFor time.Duration) *rig {
		r := newCloud(t, "nodes: 0..1", inStock, "only")
		r.cloudDownUntil = downFor
		r.At(time.Second, func() {
			demand := r.demand("run", 0, shapeOf(t, ""))
			demand.Request.Wait = false
			virtual.Signal(r.World, wire.Request, demand)
		})
		r.runUntil(time.Hour)
		return r
	}
	require.Equal(t, []string{"run"}, impatient(10*time.Second).granted)

	r := impatient(time.Hour)
	require.Equal(t, []time.Duration{time.Second, 7 * time.Second, 13 * time.Second}, r.searches[:3])
	require.Len(t, r.actions, 1)
	require.Contains(t, r.actions[0].Deny.Message, "Some offers are missing: aws is slow to answer")
}

// Invariant 2. Each of the large runs has a shape of its own, and no offer has enough GPUs for it.
func TestShapesThatCannotRentBlockNobody(t *testing.T) {
	for _, soldOutUntil := range []time.Duration{0, 20 * time.Minute} {
		r := newCloud(t, "nodes: 0..4", inStock, "only")
		offers := r.quotes
		r.quotes = nil
		r.At(soldOutUntil+tick, func() { r.quotes = offers })
		r.At(time.Second, func() {
			for i := range 130 {
				shape := shapeOf(t, "max_duration: "+strconv.Itoa(60+i)+"m")
				shape.Groups[0].Resources.GPU.Name = []string{"B200"}
				virtual.Signal(r.World, wire.Request, r.demand("large-"+strconv.Itoa(i), 90, shape))
			}
		})
		r.submit(2*time.Second, "cheap-", 1, 0)
		r.runUntil(soldOutUntil + 5*time.Minute)
		require.Equal(t, []string{"cheap-0"}, r.granted)
	}
}

func TestSQLHearsThatAFleetIsFilledBeforeItShrinks(t *testing.T) {
	r := newCloud(t, "nodes: {min: 0, target: 2, max: 2}\nidle_duration: 3m", inStock, "only")
	state := r.runUntil(time.Hour)
	require.Equal(t, []string{"rent only for ", "rent only for ", "return idle", "return idle"}, r.story())
	require.Len(t, r.actions, 5)
	require.Equal(t, &wire.FilledFleet{Name: "cloud"}, r.actions[2].Filled)
	require.Empty(t, state.Hosts())
}
