package placement_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/testkit/spectest"
	"github.com/berth-run/berth/spec"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world plays the broker: it keeps a State and a clock, and applies plans.
type world struct {
	testing.TB
	state.State
	now             time.Time
	lastID          int64
	machines        int
	priorityVersion int
}

func newWorld(t testing.TB, fleets ...placement.Fleet) *world {
	w := &world{TB: t, now: epoch}
	for _, f := range fleets {
		w.PutFleet(f)
	}
	return w
}

// cluster is a fleet of hosts named a, b, c and so on, with a block for each GPU.
func cluster(t testing.TB, f placement.Fleet, gpus ...int) *world {
	f.Name, f.Cluster = "pool", true
	w := newWorld(t, f)
	for i, n := range gpus {
		w.add(gpuHost(string(rune('a'+i)), n))
	}
	return w
}

func gpuHost(name string, gpus int) placement.Host {
	h := placement.Host{ID: name, Name: name, Fleet: "pool", Status: placement.Ready, Blocks: cmp.Or(gpus, 16), Hardware: placement.Hardware{CPUs: 64, MemoryGB: 512, DiskGB: 1000}}
	if gpus > 0 {
		h.GPUs, h.GPUVendor, h.GPUName, h.GPUMemoryGB, h.ComputeCapability = gpus, "nvidia", "H100", 80, 9
	}
	return h
}

func (w *world) add(h placement.Host) { w.PutHost(h, w.now) }

func (w *world) edit(id string, change func(*placement.Host)) {
	h, ok := w.Host(id)
	require.True(w, ok, "there is no host %s", id)
	change(&h)
	w.add(h)
}

func (w *world) setStatus(id string, status placement.Status) {
	w.edit(id, func(h *placement.Host) { h.Status = status })
}

type runOption func(*placement.Request)

func gpuResources(n int) spec.Resources {
	return spec.Resources{GPU: &spec.GPU{Count: spectest.Exactly(n)}}
}

func priority(n int) runOption                  { return func(r *placement.Request) { r.Priority = n } }
func nodes(n int) runOption                     { return func(r *placement.Request) { r.Shape.Groups[0].Nodes = n } }
func user(name string) runOption                { return func(r *placement.Request) { r.User = name } }
func lasts(d time.Duration) runOption           { return func(r *placement.Request) { r.Shape.Lifetime = d } }
func shaped(f func(*placement.Shape)) runOption { return func(r *placement.Request) { f(r.Shape) } }
func ports(list ...int) runOption {
	return func(r *placement.Request) { r.Shape.Groups[0].Ports = list }
}
func rentAfter(d time.Duration) runOption {
	return func(r *placement.Request) { r.Shape.RentAfter = d }
}
func noWait(r *placement.Request)      { r.Wait = false }
func preemptible(r *placement.Request) { r.Shape.Preemptible = true }
func endless(r *placement.Request)     { r.Shape.Endless = true }

// request is a run that is submitted a millisecond after whatever came before.
func (w *world) request(name string, gpus int, options ...runOption) placement.Request {
	w.now = w.now.Add(time.Millisecond)
	r := placement.Request{Key: placement.Key{Run: name}, Submitted: w.now, Queued: w.now, Project: "main", User: "user-1", Wait: true,
		Shape: &placement.Shape{Groups: []placement.Group{{Nodes: 1, Resources: gpuResources(gpus)}}, IdleDuration: 5 * time.Minute}}
	for _, option := range options {
		option(&r)
	}
	return r
}

func (w *world) submit(name string, gpus int, options ...runOption) placement.Request {
	r := w.request(name, gpus, options...)
	w.Enqueue(r)
	return r
}

// running puts a run on given hosts, whatever the planner would have chosen.
func (w *world) running(name, hosts string, gpus int, options ...runOption) {
	ids := strings.Fields(hosts)
	l := placement.Lease{Request: w.request(name, gpus, append(options, nodes(len(ids)))...)}
	for _, id := range ids {
		h, _ := w.Host(id)
		free := w.freeBlocks(id)[:gpus]
		l.Nodes = append(l.Nodes, placement.Node{Host: id, Of: h.Blocks, Blocks: free, GPUs: free})
	}
	w.lastID++
	l.ID, l.Since = w.lastID, w.now
	w.AddLease(l)
}

func (w *world) freeBlocks(id string) []int {
	h, _ := w.Host(id)
	var free []int
	for b := range h.Blocks {
		if !slices.ContainsFunc(w.LeasesOn(id), func(l placement.Lease) bool { return slices.Contains(l.Nodes[l.RankOn(id)].Blocks, b) }) {
			free = append(free, b)
		}
	}
	return free
}

func (w *world) finish(names ...string) {
	for _, name := range names {
		l, ok := w.LeaseOf(placement.Key{Run: name})
		require.True(w, ok, "%s is not running", name)
		w.RemoveLease(l.ID, w.now)
	}
}

// reprioritise sets a later priority than any before.
func (w *world) reprioritise(run string, priority int) {
	w.priorityVersion++
	w.SetPriority(run, priority, w.priorityVersion)
}

func (w *world) wait(d time.Duration) { w.now = w.now.Add(d) }

func (w *world) decide() planner.Plan {
	return planner.Decide(&w.State, w.now, placement.Unlimited, explain.Summary)
}

func (w *world) step() planner.Plan {
	plan := w.decide()
	w.apply(plan)
	return plan
}

// apply names rented machines m1, m2 and so on.
func (w *world) apply(plan planner.Plan) {
	ids := planner.Sequence{Last: w.lastID}
	decision := plan.Decision(&w.State, w.now, &ids)
	for _, r := range decision.Rentals {
		for i := range r.Quotes {
			w.machines++
			h, name := &r.Quotes[i].Host, fmt.Sprint("m", w.machines)
			h.ID, h.Name, h.Index = name, name, w.machines
		}
	}
	w.Apply(decision)
	w.lastID = ids.Last
}

// starts steps, and expects exactly these leases in order, each written as "run@host,host".
func (w *world) starts(want ...string) planner.Plan {
	w.Helper()
	plan := w.step()
	require.Equal(w, want, placed(plan))
	return plan
}

func placed(plan planner.Plan) []string {
	var list []string
	for _, l := range plan.Leases {
		var hosts []string
		for _, n := range l.Nodes {
			hosts = append(hosts, n.Host)
		}
		list = append(list, l.Request.Key.Run+"@"+strings.Join(hosts, ","))
	}
	return list
}

func (w *world) why(name string) explain.Why {
	w.Helper()
	why, ok := explainQueued(&w.State, placement.Key{Run: name}, w.now)
	require.True(w, ok, "%s is not in the queue", name)
	return why
}

func keys(names ...string) []placement.Key {
	var list []placement.Key
	for _, name := range names {
		list = append(list, placement.Key{Run: name})
	}
	return list
}

func (w *world) encoded() []byte {
	data, err := json.Marshal(&w.State)
	require.NoError(w, err)
	return data
}

// explainQueued says why a request waits, and reports false if it is not in the queue.
func explainQueued(s *state.State, key placement.Key, now time.Time) (explain.Why, bool) {
	r, ok := s.Request(key)
	if !ok {
		return explain.Why{}, false
	}
	return explain.Preview(s, r, nil, now), true
}
