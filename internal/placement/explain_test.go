package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/spec"
)

func TestWhyNamesHostsAndWhoHoldsThem(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8, 8, 8, 2, 8, 8)
	w.running("most", "a", 7)
	w.running("some", "b", 5)
	w.running("listener", "f", 1, ports(80))
	w.running("elsewhere", "d", 1)
	w.setStatus("e", placement.Draining)
	w.submit("ahead", 8, nodes(3), priority(1))
	w.submit("gang", 4, nodes(2), ports(80))
	require.Equal(t, explain.Why{
		Code:     planner.CodeFragmented,
		Message:  "Enough is free in total, but it needs room on 2 hosts at once, and fewer have it. More nodes with fewer GPUs each may fit sooner.",
		Position: 2,
		Blocking: keys("listener", "some", "most"),
		Hosts: []explain.HostReason{
			{Host: "c", Name: "c", Reason: "has room for one of its 2 nodes"},
			{Host: "f", Name: "f", Reason: "has port 80 in use"},
			{Host: "b", Name: "b", Reason: "has 3 of 8 GPUs free, and the run takes 4"},
			{Host: "a", Name: "a", Reason: "has 1 of 8 GPUs free, and the run takes 4"},
			{Host: "e", Name: "e", Reason: "is draining"},
			{Host: "d", Name: "d", Reason: "has 2 GPUs, and the run needs 4"},
		},
	}, w.why("gang"))
	_, queued := explainQueued(&w.State, placement.Key{Run: "most"}, w.now)
	require.False(t, queued)
}

func TestWhyListsLastTheHostsThatTheRunRuledOut(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8, 2, 8)
	w.submit("run", 4, shaped(func(s *placement.Shape) {
		s.Runtime.Python, s.Instances = "3.13", []spec.InstanceSelector{{Name: "b"}, {Name: "c"}}
	}))
	require.Equal(t, []explain.HostReason{
		{Host: "c", Name: "c", Reason: "has neither Docker nor Python 3.13"},
		{Host: "b", Name: "b", Reason: "has 2 GPUs, and the run needs 4"},
		{Host: "a", Name: "a", Reason: "is not among the run's instances"},
	}, w.why("run").Hosts)
}

func TestWhyARunNeverFits(t *testing.T) {
	for want, arrange := range map[string]func(*world){
		"The project has no fleet. Apply one with berth apply.": func(w *world) {
			w.RemoveFleet("pool")
			w.submit("run", 1)
		},
		"No fleet is named lab. See berth fleet for the names.": func(w *world) {
			w.submit("run", 1, shaped(func(s *placement.Shape) { s.Fleets = []string{"lab"} }))
		},
		"It has 2 nodes, and no fleet that it may use is a cluster. Set placement: cluster on a fleet whose hosts reach each other.": func(w *world) {
			w.PutFleet(placement.Fleet{Name: "pool"})
			w.submit("run", 1, nodes(2))
		},
		"It needs 3 hosts in one cluster, and the most that suit it is 2. Ask for fewer nodes, or add hosts.": func(w *world) {
			w.submit("run", 1, nodes(3))
		},
		"No host suits it, even if all were idle: b has 8 GPUs, and the run needs 9. Ask for fewer GPUs a node, or add a fleet that has more.": func(w *world) {
			w.submit("run", 9)
		},
		"No host suits it, even if all were idle: b has neither Docker nor Python 3.13. " +
			"Install what is missing and apply the fleet again, or change the run's image, python or nvcc.": func(w *world) {
			w.submit("run", 4, shaped(func(s *placement.Shape) { s.Runtime.Python = "3.13" }))
		},
	} {
		w := cluster(t, placement.Fleet{}, 2, 8)
		w.running("bystander", "b", 8)
		arrange(w)
		why := w.why("run")
		require.Equal(t, explain.Why{Code: planner.CodeNeverFits, Message: want, Position: 1, Hosts: why.Hosts}, why)
	}
}

func TestTheEstimateCountsThoseAheadInTheQueue(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 2)
	w.running("holder", "a", 2, lasts(time.Hour))
	free := w.now.Add(time.Hour)
	for i := range 3 {
		w.submit(fmt.Sprint("bounded-", i), 1, lasts(2*time.Hour))
	}
	w.submit("unbounded", 2)
	w.submit("last", 2)
	require.Equal(t, free, w.why("bounded-1").EstimatedStart)
	require.Equal(t, free.Add(2*time.Hour), w.why("bounded-2").EstimatedStart)
	require.Equal(t, free.Add(4*time.Hour), w.why("unbounded").EstimatedStart)
	require.Zero(t, w.why("last").EstimatedStart)
}

func TestAnOvertakenRunIsToldAboutReserveAfter(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8)
	w.running("holder", "a", 1)
	w.submit("large", 8)
	require.NotContains(t, w.why("large").Message, "reserve_after")
	w.submit("one", 1)
	w.submit("two", 1)
	w.starts("one@a", "two@a")
	require.Contains(t, w.why("large").Message, "overtaken by 2 smaller runs that came later or rank lower. Set reserve_after on fleet pool")

	w.PutFleet(placement.Fleet{Name: "pool", ReserveAfter: time.Hour})
	require.Contains(t, w.why("large").Message, "In 1h it may reserve hosts in fleet pool")
}

func TestPreviewOfARunThatIsNotSubmitted(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 4)
	w.submit("ahead", 3, priority(5))
	before := w.encoded()
	preview := func(gpus int, options ...runOption) explain.Why {
		return explain.Preview(&w.State, w.request("", gpus, options...), nil, w.now)
	}

	why := preview(1)
	require.Equal(t, explain.Why{Code: planner.CodeStarting, Message: "It has room on a.", Position: 2, EstimatedStart: w.now,
		Nodes: []placement.Node{{Host: "a", Of: 4, Blocks: []int{3}, GPUs: []int{3}}}}, why)
	require.Equal(t, planner.CodeStarting, preview(4, priority(6)).Code)
	require.Equal(t, planner.CodeNeverFits, preview(5).Code)
	require.Equal(t, planner.CodeBusy, preview(2, noWait).Code)
	require.Equal(t, before, w.encoded())
}

func TestPreviewOfARunThatWouldRent(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: 1})
	r := w.request("", 1)
	require.Equal(t, []string{"cloud"}, explain.Preview(&w.State, r, nil, w.now).WantQuotes.Fleets)
	require.Equal(t, planner.CodeNoOffers, explain.Preview(&w.State, r, []placement.Quote{}, w.now).Code)
	require.Equal(t, planner.CodeProvisioning, explain.Preview(&w.State, r, []placement.Quote{offer("one", 1, 1)}, w.now).Code)
}

func TestListGivesEveryRequestInOrder(t *testing.T) {
	w := cluster(t, placement.Fleet{MaxGPUsPerUser: 8, ReserveAfter: time.Minute}, 8)
	w.running("holder", "a", 4, user("user-2"))
	w.submit("large", 8, priority(1))
	w.wait(time.Minute)
	w.submit("small", 1, user("user-3"))
	w.submit("huge", 9)
	w.submit("greedy", 6, user("user-2"))
	w.submit("first", 1, priority(2), user("user-3"))
	list, holds := explain.List(&w.State, w.now)
	var got []string
	for _, line := range list {
		got = append(got, fmt.Sprint(line.Request.Key.Run, " ", line.Code))
		require.Equal(t, w.why(line.Request.Key.Run).Code, line.Code)
	}
	require.Equal(t, []string{"first starting", "large busy", "small reserved", "huge never_fits", "greedy quota"}, got)
	require.Len(t, holds, 1)
}
