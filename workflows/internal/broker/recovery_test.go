package broker_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

func TestADrainThatARecoveryOvertakesStillEvicts(t *testing.T) {
	drained := wire.HostUpdate{Host: labHost("a", 1), Evict: true}
	drained.Version, drained.Status = 2, placement.Draining
	r := newRig(t, drained.Host)
	request := r.demand("holder", 0, shapeOf(t, "")).Request
	r.recovery.State.AddLease(placement.Lease{ID: 7, Request: *request, Nodes: []placement.Node{{Host: "a", Blocks: []int{0}}}})
	r.recovery.Evicting = []string{"a"}
	r.At(tick, func() { r.announce(drained) })
	r.runUntil(time.Minute)
	require.Len(t, r.actions, 1)
	require.Equal(t, "holder", r.actions[0].Evict.RunID)
}

func TestAHostThatWasOnlyBeingCheckedIsUsedOnceItIsReady(t *testing.T) {
	r := newRig(t, labHost("a", 1))
	checking, ready := wire.HostUpdate{Host: labHost("a", 1)}, wire.HostUpdate{Host: labHost("a", 1)}
	checking.Version, checking.Status, ready.Version = 2, placement.Booting, 3
	r.withdrawOnce = []wire.HostUpdate{checking}
	r.At(time.Second, func() { virtual.Signal(r.World, wire.Request, r.demand("waiter", 0, shapeOf(t, ""))) })
	r.At(2*time.Second, func() { r.announce(ready) })
	r.runUntil(3 * time.Second)
	require.Equal(t, 2, r.provisions)
	require.Equal(t, []string{"waiter"}, r.granted)
}

func TestAnEvictionThatWasStoredIsSentAgain(t *testing.T) {
	r := newRig(t, labHost("a", 1))
	r.recovery.State.AddLease(placement.Lease{
		ID: 7, Request: *r.demand("victim", 0, shapeOf(t, "")).Request, Nodes: []placement.Node{{Host: "a", Blocks: []int{0}}},
		Evicting: true, EvictedFor: placement.Key{Run: "urgent"},
	})
	r.runUntil(time.Minute)
	require.Len(t, r.actions, 1)
	require.Equal(t, "victim", r.actions[0].Evict.RunID)
	require.Contains(t, r.actions[0].Evict.Message, "preempted")
}
