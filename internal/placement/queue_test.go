package placement_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/spec"
)

func TestPriorityHoldsHoweverLongRunsHaveWaited(t *testing.T) {
	for _, waited := range []time.Duration{0, 15 * time.Minute, 24 * time.Hour} {
		t.Run(waited.String(), func(t *testing.T) {
			w := cluster(t, placement.Fleet{}, 8)
			var running []string
			for i := range 8 {
				running = append(running, fmt.Sprint("fill-", i))
				w.running(running[i], "a", 1)
			}
			for _, level := range []int{50, 51} {
				for i := range 6 {
					w.submit(fmt.Sprint(level, "-", i), 1, priority(level))
				}
			}
			w.wait(waited)
			for i := range 12 {
				w.submit(fmt.Sprint("fresh-", i), 1, priority(50))
				w.starts()
				w.finish(running[i])
				next := fmt.Sprint(51-i/6, "-", i%6)
				w.starts(next + "@a")
				running = append(running, next)
			}
		})
	}
}

func TestOrderIsPriorityThenSubmissionThenKey(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8)
	retried := w.request("retried", 2)
	tie := w.submit("tie-b", 1)
	tie.Key.Run, tie.User = "tie-a", "user-2"
	w.Enqueue(tie)
	w.submit("urgent", 1, priority(1))
	retried.Queued = w.now
	w.Enqueue(retried)
	w.starts("urgent@a", "retried@a", "tie-a@a", "tie-b@a")
}

func TestAReleaseCostsNoWorkForThoseWhoStillWait(t *testing.T) {
	for _, waiting := range []int{10, 1000} {
		w := cluster(t, placement.Fleet{ReserveAfter: time.Hour, Preemption: true}, 1)
		w.running("holder", "a", 1)
		for i := range waiting {
			w.submit(fmt.Sprint("run-", i), 1)
		}
		w.finish("holder")
		p := planner.NewPass(&w.State, w.now, placement.Unlimited, explain.Summary)
		p.Walk(nil)
		require.Equal(t, []string{"run-0@a"}, placed(p.Plan))
		require.Equal(t, 2, p.Visits, "one is placed, and the next stands for the rest")
	}
}

func TestTheLimitNeverLetsALowerRunOvertake(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8)
	w.submit("low", 1)
	w.submit("high", 2, priority(9))
	w.submit("middle", 4, priority(5))
	for limit, want := range [][]string{nil, {"high@a"}, {"high@a", "middle@a"}, {"high@a", "middle@a", "low@a"}} {
		plan := planner.Decide(&w.State, w.now, limit, explain.Summary)
		require.Equal(t, want, placed(plan))
		require.Equal(t, limit < 3, plan.More)
	}
}

func TestChoiceOfHost(t *testing.T) {
	unsplit := gpuHost("unsplit", 4)
	unsplit.Blocks = 1
	rented := gpuHost("rented", 1)
	rented.Rented, rented.IdleDuration = true, placement.Forever
	noGPU := shaped(func(s *placement.Shape) { s.Groups[0].Resources = spec.Resources{} })
	for name, c := range map[string]struct {
		hosts   []placement.Host
		options []runOption
		want    string
	}{
		"the tightest fit":        {hosts: []placement.Host{gpuHost("a", 8), gpuHost("b", 2), gpuHost("c", 4)}, want: "b"},
		"the first of equals":     {hosts: []placement.Host{gpuHost("b", 8), gpuHost("a", 8)}, want: "a"},
		"no GPU is wasted":        {hosts: []placement.Host{unsplit, gpuHost("z", 8)}, want: "z"},
		"own before rented":       {hosts: []placement.Host{rented, gpuHost("z", 8)}, want: "z"},
		"no GPU prefers no GPU":   {hosts: []placement.Host{gpuHost("a", 1), gpuHost("cpu", 0)}, options: []runOption{noGPU}, want: "cpu"},
		"no GPU takes a GPU host": {hosts: []placement.Host{gpuHost("a", 1)}, options: []runOption{noGPU}, want: "a"},
		"instances name the host": {hosts: []placement.Host{gpuHost("a", 1), gpuHost("b", 8)}, want: "b",
			options: []runOption{shaped(func(s *placement.Shape) { s.Instances = []spec.InstanceSelector{{Name: "b"}} })}},
	} {
		t.Run(name, func(t *testing.T) {
			w := cluster(t, placement.Fleet{})
			for _, h := range c.hosts {
				w.add(h)
			}
			w.submit("run", 1, c.options...)
			w.starts("run@" + c.want)
		})
	}
}

func TestOnlyReadyHostsTakeLeases(t *testing.T) {
	for _, status := range []placement.Status{placement.Booting, placement.Unreachable, placement.Draining, placement.Failed, placement.Retiring} {
		w := cluster(t, placement.Fleet{}, 8)
		w.setStatus("a", status)
		w.submit("run", 1)
		w.starts()
		w.setStatus("a", placement.Ready)
		w.starts("run@a")
	}
}

func TestBlocksAreAlignedAndGPUsFollowThem(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8)
	w.edit("a", func(h *placement.Host) { h.Blocks = 4 })
	w.submit("one", 1)
	w.submit("three", 3)
	plan := w.step()
	require.Equal(t, []placement.Node{{Host: "a", Of: 4, Blocks: []int{0}, GPUs: []int{0}}}, plan.Leases[0].Nodes)
	require.Equal(t, []placement.Node{{Host: "a", Of: 4, Blocks: []int{2, 3}, GPUs: []int{4, 5, 6}}}, plan.Leases[1].Nodes)
}

func TestSplittingAHostAnewSharesNoGPU(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8)
	w.edit("a", func(h *placement.Host) { h.Blocks = 2 })
	w.submit("half", 4)
	w.starts("half@a")
	w.edit("a", func(h *placement.Host) { h.Blocks = 8 })
	w.submit("rest", 4)
	w.submit("more", 1)
	require.Equal(t, []int{4, 5, 6, 7}, w.starts("rest@a").Leases[0].Nodes[0].GPUs)

	w.edit("a", func(h *placement.Host) { h.Blocks = 1 })
	w.finish("half")
	w.starts()
	w.finish("rest")
	w.starts("more@a")
}

func TestAFailedProvisionKeepsItsPlace(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 1)
	w.submit("first", 1)
	w.submit("second", 1)
	w.starts("first@a")
	until := w.now.Add(time.Minute)
	require.True(t, w.Requeue(w.lastID, w.now))
	w.SetHostAside("a", until, w.now)
	require.Equal(t, until, w.starts().NextCheck)
	require.Equal(t, planner.CodeUnavailable, w.why("first").Code)
	w.now = until
	w.starts("first@a")
}

func TestARunThatWillNotWaitIsDenied(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 1)
	w.submit("fits", 1, noWait)
	w.submit("late", 1, noWait)
	w.submit("later", 1, noWait)
	w.submit("huge", 2, noWait)
	plan := w.starts("fits@a")
	var denied []string
	for _, d := range plan.Denied {
		denied = append(denied, fmt.Sprint(d.Request.Key.Run, " ", d.Code, ": ", d.Message))
	}
	require.Equal(t, []string{
		"late busy: The hosts that suit it are busy.",
		"later busy: The hosts that suit it are busy.",
		"huge never_fits: No host suits it, even if all were idle: a has 1 GPU, and the run needs 2.",
	}, denied)
}

func TestARunIsNotDeniedWhileAHostIsBeingChecked(t *testing.T) {
	w := cluster(t, placement.Fleet{})
	w.add(placement.Host{ID: "a", Fleet: "pool", Status: placement.Booting})
	w.submit("run", 1, noWait)
	require.Empty(t, w.step().Denied)
	w.setStatus("a", placement.Failed)
	require.Len(t, w.step().Denied, 1)
}

func TestTheLocalFleet(t *testing.T) {
	for name, c := range map[string]struct {
		admin, named, others, want bool
	}{
		"an admin, with no other fleet": {admin: true, want: true},
		"an admin, with another fleet":  {admin: true, others: true},
		"an admin who names it":         {admin: true, others: true, named: true, want: true},
		"a user, with no other fleet":   {},
		"a user who names it":           {named: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, placement.Fleet{Name: "local", Local: true})
			h := gpuHost("here", 1)
			h.Fleet = "local"
			w.add(h)
			if c.others {
				w.PutFleet(placement.Fleet{Name: "pool"})
			}
			w.submit("run", 1, shaped(func(s *placement.Shape) {
				if s.Local = c.admin; c.named {
					s.Fleets = []string{"local"}
				}
			}))
			require.Equal(t, c.want, len(w.step().Leases) == 1)
		})
	}
}

func TestPortsOnTheHostNetworkAreExclusive(t *testing.T) {
	image := shaped(func(s *placement.Shape) { s.Runtime.Image = "hash" })
	for name, c := range map[string]struct {
		bridge        bool
		first, second []runOption
		share         bool
	}{
		"direct jobs":             {bridge: true},
		"other ports":             {second: []runOption{ports(9000)}, share: true},
		"containers on a bridge":  {bridge: true, first: []runOption{image}, second: []runOption{image}, share: true},
		"a container and a job":   {bridge: true, first: []runOption{image}, share: true},
		"containers on no bridge": {first: []runOption{image}, second: []runOption{image}},
		"gangs of containers":     {bridge: true, first: []runOption{image, nodes(2)}, second: []runOption{image, nodes(2)}},
	} {
		t.Run(name, func(t *testing.T) {
			w := cluster(t, placement.Fleet{}, 8, 8)
			for _, id := range []string{"a", "b"} {
				w.edit(id, func(h *placement.Host) { h.Docker, h.Bridge = true, c.bridge })
			}
			w.submit("first", 1, append([]runOption{ports(8000)}, c.first...)...)
			w.submit("second", 1, append([]runOption{ports(8000)}, c.second...)...)
			leases := w.step().Leases
			require.Equal(t, c.share, len(leases) == 2 && leases[1].Nodes[0].Host == leases[0].Nodes[0].Host)
		})
	}
}

func TestALeaseOutlivesItsHostAndFleet(t *testing.T) {
	w := cluster(t, placement.Fleet{Preemption: true, ReserveAfter: time.Nanosecond, MaxGPUsPerUser: 64}, 8, 8)
	w.running("gang", "a b", 8, preemptible, lasts(time.Hour))
	w.RemoveHost("b")
	w.submit("next", 8, priority(1))
	require.Len(t, w.step().Evict, 1)

	w.add(gpuHost("b", 8))
	w.starts()
	w.RemoveFleet("pool")
	require.Equal(t, planner.CodeNeverFits, w.why("next").Code)
	w.finish("gang")
	w.starts()
}

// Hosts of one kind share the answer to whether a shape suits them, so a new field must be compared or excused here.
func TestSameKindSeesEveryFieldThatMatters(t *testing.T) {
	excused := strings.Fields("ID Version Name Hostname Fleet Index Status Backend Region Zone OfferKey Gang IdleDuration IdleSince Collecting")
	excused = append(excused, "Health", "ClosesAt") // These bar a host from a shape that suits it, which is asked of each host.
	excused = append(excused, "Images")             // It only breaks ties, and is read from each host.
	for _, field := range reflect.VisibleFields(reflect.TypeFor[placement.Host]()) {
		if field.Anonymous || slices.Contains(excused, field.Name) {
			continue
		}
		var changed placement.Host
		switch v := reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index); v.Kind() {
		case reflect.Bool:
			v.SetBool(true)
		case reflect.String:
			v.SetString("x")
		case reflect.Slice:
			v.Set(reflect.MakeSlice(field.Type, 1, 1))
		case reflect.Struct:
			v.Field(0).SetString("x")
		default:
			v.Set(reflect.ValueOf(1).Convert(field.Type))
		}
		require.False(t, planner.SameKind(&placement.Host{}, &changed), field.Name)
	}
}
