package brokerage_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
)

// machine is one that a cloud fleet had, from and until so many hours after the fleet was made. Zero is still there.
type machine struct {
	from, until int
	message     string
	neverCameUp bool
}

func TestRecoveryInfersWhetherAFleetOfTheFirstReleaseReachedItsTarget(t *testing.T) {
	const reclaimed, idle = "The provider took it back", store.GivenBack + "it was idle for its idle_duration"
	eachStore(t, func(t *testing.T, database storetest.Database, newRig func(*testing.T) *rig) {
		for name, c := range map[string]struct {
			machines []machine
			filled   bool
		}{
			"nothing rented yet":            {},
			"still climbing":                {machines: []machine{{from: 1}}},
			"one after another":             {machines: []machine{{from: 1, until: 2, message: reclaimed}, {from: 3, until: 4, message: reclaimed}}},
			"none came up":                  {machines: []machine{{from: 1, until: 2, neverCameUp: true}, {from: 1, until: 2, message: idle, neverCameUp: true}}},
			"reached it, and lost them all": {machines: []machine{{from: 1, until: 3, message: reclaimed}, {from: 2, until: 4, message: reclaimed}}, filled: true},
			"began to shrink before it":     {machines: []machine{{from: 1, until: 2, message: idle}}, filled: true},
		} {
			r := newRig(t)
			made := time.Now().Add(-24 * time.Hour)
			hour := func(n int) store.Micros { return store.At(made.Add(time.Duration(n) * time.Hour)) }
			rows := storetest.Rows{Fleets: []store.Fleet{{
				Project: r.project, Name: "cloud", Kind: api.FleetCloud, Version: 1, CreatedAt: hour(0),
				Config: `{"type":"fleet","name":"cloud","nodes":{"min":0,"target":2,"max":4}}`,
			}}}
			for number, m := range c.machines {
				instance := store.Instance{ID: store.NewID(), Project: r.project, Fleet: "cloud", Number: number, Message: m.message, CreatedAt: hour(m.from)}
				if instance.Rental.V = new(store.Rental); !m.neverCameUp {
					instance.Facts.V.CPUs = 8
				}
				if m.until > 0 {
					instance.Status, instance.TerminatedAt = api.InstanceTerminated, hour(m.until)
				}
				rows.Instances = append(rows.Instances, instance)
			}
			database.Seed(t, rows)
			require.Equal(t, c.filled, r.recoverAt(1).State.FleetEntries()[0].Filled, name)
		}
	})
}

func TestAFleetStaysFilledUntilItsTargetChanges(t *testing.T) {
	eachStore(t, func(t *testing.T, _ storetest.Database, newRig func(*testing.T) *rig) {
		r := newRig(t)
		filledAfter := func(keys string) bool {
			r.applyFleet(parse(t, "type: fleet\nname: cloud\n"+keys).Fleet)
			return r.recoverAt(1).State.FleetEntries()[0].Filled
		}
		mark := func(version int64) {
			_, err := r.Dispatch(t.Context(), wire.ActionBatch{
				BrokerEpoch: wire.BrokerEpoch{Project: r.project, Epoch: 1}, Actions: []wire.Action{{Filled: &wire.FilledFleet{Name: "cloud", Version: version}}},
			})
			require.NoError(t, err)
		}
		require.False(t, filledAfter("nodes: {min: 0, target: 2}"))
		mark(1)
		require.True(t, filledAfter("nodes: {min: 0, target: 2, max: 9}"))
		require.False(t, filledAfter("nodes: {min: 0, target: 3}"))
		mark(2)
		require.False(t, filledAfter("nodes: {min: 0, target: 3}"), "a late message is about the old target")
	})
}

func TestRecoveryDeniesWhatNoBrokerCouldHold(t *testing.T) {
	eachStore(t, func(t *testing.T, _ storetest.Database, newRig func(*testing.T) *rig) {
		r := newRig(t)
		var runs []store.Run
		for i, size := range []int{770_000, 770_000, 770_000, 1} {
			run, request := r.createRun("")
			request.Shape.Fleets = []string{strconv.Itoa(i) + strings.Repeat("x", size)}
			require.NoError(t, r.Store.RecordDemands(t.Context(), demandOf(request)))
			runs = append(runs, run)
		}
		recovery := r.recoverAt(1)
		require.Less(t, recovery.State.EncodedSize(), state.FullSize)
		for i, waits := range []bool{true, false, false, true} {
			_, waiting := recovery.State.Request(placement.Key{Run: runs[i].ID})
			require.Equal(t, waits, waiting, i)
			require.Equal(t, waits, len(received(r, runs[i], wire.Denied)) == 0, i)
		}
	})
}
