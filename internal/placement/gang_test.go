package placement_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/spec"
)

func TestAFragmentedGangHoldsNothing(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8, 8, 8, 8)
	w.running("fill-a", "a", 2)
	for _, host := range []string{"b", "c", "d"} {
		w.running("fill-"+host, host, 6)
	}
	w.submit("too-wide", 1, nodes(5), priority(100))
	w.submit("gang", 4, nodes(3), priority(90))
	require.Equal(t, planner.Plan{}, w.decide(), "no lease, no hold and no timer")
	require.Equal(t, planner.CodeNeverFits, w.why("too-wide").Code)
	require.Equal(t, planner.CodeFragmented, w.why("gang").Code)

	w.submit("small", 6)
	w.starts("small@a")
	require.Equal(t, planner.CodeBusy, w.why("gang").Code)
	w.finish("small", "fill-b")
	w.starts()
	w.finish("fill-c")
	for _, n := range w.starts("gang@a,b,c").Leases[0].Nodes {
		require.Len(t, n.GPUs, 4)
	}
}

func TestTwoLargeGangsRunOneAfterTheOther(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8, 8, 8, 8)
	w.submit("first", 8, nodes(3))
	w.submit("second", 8, nodes(3))
	require.Empty(t, w.starts("first@a,b,c").Holds)
	w.finish("first")
	w.starts("second@a,b,c")
}

func TestAGangStaysInOneCluster(t *testing.T) {
	w := newWorld(t, placement.Fleet{Name: "east", Cluster: true}, placement.Fleet{Name: "loose"}, placement.Fleet{Name: "west", Cluster: true})
	add := func(id, fleet string) {
		h := gpuHost(id, 8)
		h.Fleet = fleet
		w.add(h)
	}
	add("e1", "east")
	add("l1", "loose")
	add("l2", "loose")
	add("w1", "west")
	w.submit("gang", 1, nodes(2))
	w.starts()
	require.Equal(t, planner.CodeNeverFits, w.why("gang").Code)
	add("w2", "west")
	w.starts("gang@w1,w2")
}

func TestASmallGroupLeavesALargeOneItsOnlyHost(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 2, 8)
	w.edit("b", func(h *placement.Host) { h.GPUName = "A100" })
	picky := gpuResources(2)
	picky.GPU.Name = []string{"H100"}
	w.submit("mixed", 1, shaped(func(s *placement.Shape) { s.Groups = append(s.Groups, placement.Group{Nodes: 1, Resources: picky}) }))
	l := w.starts("mixed@b,a").Leases[0]
	require.Equal(t, [][]int{{0}, {0, 1}}, [][]int{l.Nodes[0].GPUs, l.Nodes[1].GPUs})
}

func TestAHeadNodeWithoutGPUsTakesTheHostWithoutThem(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8, 8, 0)
	w.submit("ray", 8, nodes(2), shaped(func(s *placement.Shape) {
		s.Groups = append([]placement.Group{{Nodes: 1, Resources: spec.Resources{}}}, s.Groups...)
	}))
	w.starts("ray@c,a,b")
}
