package placement_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
)

func (w *world) victims(plan planner.Plan) []string {
	var names []string
	for _, e := range plan.Evict {
		l, _ := w.Lease(e.Lease)
		names = append(names, l.Request.Key.Run)
	}
	return names
}

func TestChoiceOfVictims(t *testing.T) {
	type tenant struct {
		name, hosts    string
		gpus, priority int
		stubborn       bool
	}
	for name, c := range map[string]struct {
		tenants     []tenant // oldest first
		gpus, nodes int
		want        []string
	}{
		"the fewest": {gpus: 2, want: []string{"pair"},
			tenants: []tenant{{"pair", "a", 2, 4, false}, {"one", "a", 1, 0, false}, {"two", "a", 1, 0, false}, {"full", "b", 4, 9, false}}},
		"the lowest": {gpus: 4, want: []string{"low"}, tenants: []tenant{{"low", "b", 4, 0, false}, {"high", "a", 4, 1, false}}},
		"the youngest": {gpus: 2, want: []string{"young"},
			tenants: []tenant{{"old", "a", 2, 0, false}, {"older", "b", 4, 0, false}, {"young", "a", 2, 0, false}}},
		"free blocks count": {gpus: 3, want: []string{"two"},
			tenants: []tenant{{"one", "a", 1, 0, false}, {"two", "a", 1, 0, false}, {"full", "b", 4, 9, false}}},
		"not an equal":            {gpus: 4, tenants: []tenant{{"equal", "a b", 4, 5, false}}},
		"not one that would fail": {gpus: 4, tenants: []tenant{{"stubborn", "a b", 4, 0, true}}},
		"not if it still would not fit": {gpus: 4,
			tenants: []tenant{{"meek", "a b", 3, 0, false}, {"stubborn", "a b", 1, 0, true}}},
		"not for part of a gang": {gpus: 4, nodes: 2, tenants: []tenant{{"meek", "a", 4, 0, false}, {"stubborn", "b", 4, 0, true}}},
		"all that a gang needs":  {gpus: 4, nodes: 2, want: []string{"two", "one"}, tenants: []tenant{{"one", "a", 4, 0, false}, {"two", "b", 4, 0, false}}},
		"one gang rather than two runs": {gpus: 2, nodes: 2, want: []string{"gang"},
			tenants: []tenant{{"gang", "a b", 2, 1, false}, {"one", "a", 2, 0, false}, {"two", "b", 2, 0, false}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := cluster(t, placement.Fleet{Preemption: true}, 4, 4)
			for _, r := range c.tenants {
				w.running(r.name, r.hosts, r.gpus, priority(r.priority), shaped(func(s *placement.Shape) { s.Preemptible = !r.stubborn }))
			}
			w.submit("urgent", c.gpus, nodes(max(c.nodes, 1)), priority(5))
			require.Equal(t, c.want, w.victims(w.starts()))
			require.Empty(t, w.starts().Evict, "asking again evicts nobody more")
			w.finish(c.want...)
			require.Equal(t, c.want != nil, len(w.step().Leases) == 1)
		})
	}
}

func TestPreemptionIsOptIn(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 1)
	w.running("meek", "a", 1, preemptible)
	w.submit("urgent", 1, priority(100))
	require.Equal(t, planner.Plan{}, w.decide())
}

func TestFreedBlocksAreHeldForThePreemptor(t *testing.T) {
	w := cluster(t, placement.Fleet{Preemption: true}, 8)
	w.running("quick", "a", 3, preemptible)
	w.running("slow", "a", 3, preemptible)
	w.submit("urgent", 8, priority(5), noWait)
	w.submit("sneak", 1)
	plan := w.starts()
	require.Empty(t, plan.Denied)
	require.Equal(t, []planner.Hold{{For: placement.Key{Run: "urgent"}, Kind: planner.HoldPreemption, Fleet: "pool", Hosts: []string{"a"}}}, plan.Holds)
	require.Equal(t, planner.CodePreempting, w.why("urgent").Code)
	require.Equal(t, keys("quick", "slow"), w.why("urgent").Blocking)
	require.Equal(t, planner.CodeReserved, w.why("sneak").Code)

	w.finish("quick")
	require.Empty(t, w.starts().Evict)
	w.finish("slow")
	w.starts("urgent@a")
}

func TestAHoldYieldsToAHigherPriority(t *testing.T) {
	w := cluster(t, placement.Fleet{Preemption: true}, 8)
	w.running("meek", "a", 4, preemptible)
	w.submit("urgent", 8, priority(5))
	w.starts()
	w.submit("top", 1, priority(6))
	w.starts("top@a")
}

func TestOneVictimServesSeveralPreemptors(t *testing.T) {
	w := cluster(t, placement.Fleet{Preemption: true}, 2, 2)
	w.running("old", "a", 2, preemptible)
	w.running("young", "b", 2, preemptible)
	w.submit("one", 1, priority(5))
	w.submit("two", 1, priority(5))
	require.Equal(t, []string{"young"}, w.victims(w.starts()))
	w.finish("young")
	w.starts("one@b", "two@b")
}

func TestARunIsEvictedForItsPort(t *testing.T) {
	w := cluster(t, placement.Fleet{Preemption: true}, 8)
	w.running("listener", "a", 1, preemptible, ports(80))
	w.running("bystander", "a", 1, preemptible)
	w.submit("urgent", 1, priority(5), ports(80))
	w.submit("sneak", 1, ports(80))
	require.Equal(t, []string{"listener"}, w.victims(w.starts()))
	w.finish("listener")
	w.starts("urgent@a")
}

func TestGroupsChangePlacesToSpareAVictim(t *testing.T) {
	w := cluster(t, placement.Fleet{Preemption: true}, 4, 4)
	w.running("small", "a", 1, preemptible)
	w.running("large", "b", 4, preemptible)
	w.MarkEvicting(placement.Eviction{Lease: w.lastID, For: placement.Key{Run: "mixed"}})
	w.submit("mixed", 1, priority(5), shaped(func(s *placement.Shape) {
		s.Groups = append(s.Groups, placement.Group{Nodes: 1, Resources: gpuResources(4)})
	}))
	require.Empty(t, w.starts().Evict)
	w.finish("large")
	w.starts("mixed@a,b")
}

func TestAPreemptorKeepsToTheRoomThatWasClearedForIt(t *testing.T) {
	w := cluster(t, placement.Fleet{Preemption: true}, 2, 2)
	w.edit("b", func(h *placement.Host) { h.GPUName = "A100" })
	w.running("old", "a", 2, preemptible)
	w.running("young", "b", 2, preemptible)
	w.submit("easy", 2, priority(6))
	w.submit("picky", 2, priority(5), shaped(func(s *placement.Shape) { s.Groups[0].Resources.GPU.Name = []string{"H100"} }))
	require.Equal(t, []string{"young", "old"}, w.victims(w.starts()))
	w.finish("young", "old")
	w.starts("easy@b", "picky@a")
}
