package broker_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

func TestAQueueTooBigToCarryRefusesOnlyNewRuns(t *testing.T) {
	r := newRig(t, labHost("a", 1))
	const count = 1000
	for i := range count { // each has a large shape of its own
		shape := *shapeOf(t, "")
		shape.Fleets = []string{"lab", strings.Repeat("x", 2000) + strconv.Itoa(i)}
		r.At(time.Second+time.Duration(i/100)*tick, func() { virtual.Signal(r.World, wire.Request, r.demand("run-"+strconv.Itoa(i), 0, &shape)) })
	}
	snapshot := r.runUntil(time.Minute)
	require.InDelta(t, state.FullSize, snapshot.EncodedSize(), 5000)
	require.Len(t, r.actions, count-snapshot.Waiting()-len(r.granted))
	for _, action := range r.actions {
		require.Contains(t, action.Deny.Message, "queue is full")
	}
}

// withLists is a shape of about so many bytes, which no other name gives.
func withLists(t *testing.T, name string, size int) *placement.Shape {
	shape := shapeOf(t, "")
	shape.Fleets = []string{"lab", name + strings.Repeat("x", size)}
	return shape
}

func (r *rig) denied() (runs []string) {
	for _, action := range r.actions {
		runs = append(runs, action.Deny.RunID)
	}
	return runs
}

func TestLargeShapesNeverCloseTheQueue(t *testing.T) {
	r := newRig(t, labHost("a", 1))
	r.submit(time.Second, "holder-", 1, 0)
	for i, name := range []string{"first", "second", "third"} {
		r.At(time.Duration(2+i)*time.Second, func() { virtual.Signal(r.World, wire.Request, r.demand(name, 0, withLists(t, name, 770_000))) })
	}
	r.submit(5*time.Second, "plain-", 3, 0)
	r.At(6*time.Second, func() {
		require.Equal(t, []string{"second", "third"}, r.denied())
		require.Contains(t, r.actions[0].Deny.Message, "take 770 KB")
	})
	for batch := range 4 { // ordinary runs, which together need the room
		r.At(time.Duration(7+batch)*time.Second, func() {
			for i := range 50 {
				name := "wider-" + strconv.Itoa(50*batch+i)
				virtual.Signal(r.World, wire.Request, r.demand(name, 0, withLists(t, name, 5000)))
			}
		})
	}
	snapshot := r.runUntil(time.Minute)
	require.Equal(t, []string{"second", "third", "first"}, r.denied())
	require.Equal(t, 203, snapshot.Waiting())
}

func TestChangesOfPriorityLeaveNothingBehind(t *testing.T) {
	r := newRig(t)
	for batch := range 600 { // of runs that never join the queue, as when a schedule is stopped
		r.At(time.Second+time.Duration(batch)*tick, func() {
			for i := range 5 {
				change := wire.NewPriority{RunID: "run-" + strconv.Itoa(10_000+5*batch+i), Priority: wire.Priority{Value: 50, Version: 1}}
				virtual.Signal(r.World, wire.RunPriority, change)
			}
			if batch == 299 || batch == 599 {
				r.SuggestContinueAsNew()
			}
		})
	}
	r.runUntil(time.Minute)
	require.Len(t, r.carriedSizes, 3)
	require.InDelta(t, r.carriedSizes[1], r.carriedSizes[2], 10)
}

func TestAFleetWithTheLongestListsStillRents(t *testing.T) {
	r := newCloud(t, "nodes: 1", inStock, "only")
	fleet, _ := r.recovery.State.Fleet("cloud")
	large := &spec.Fleet{Type: spec.TypeFleet, Name: fleet.Name, Nodes: &spec.FleetNodes{Min: 1}}
	large.InstanceTypes = []string{"p5", strings.Repeat("x", 1_090_000)}
	r.quotes[0].Host.InstanceType = "p5"
	replaced := placement.FleetOf(large)
	replaced.Version = fleet.Version + 1
	r.recovery.State.PutFleet(replaced)
	r.KeepLimits(func(any) int { return 0 })
	r.runUntil(time.Hour)
	require.Equal(t, []string{"rent only for "}, r.story())
}
