package placement_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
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

// large is 1,000 hosts of 8 GPUs and a queue in 50 shapes from 20 users. Each GPU is taken with the given chance.
func large(t testing.TB, f placement.Fleet, waiting int, taken float64) *world {
	random := rand.New(rand.NewPCG(1, 2))
	w := cluster(t, f)
	id := func() string { return fmt.Sprintf("%016x", random.Uint64()) }
	owner := func() runOption { return user(fmt.Sprint("user-", random.IntN(20))) }
	for i := range 1000 {
		h := gpuHost(id(), 8)
		h.Index, h.Name = i, fmt.Sprint("pool-", i)
		w.add(h)
		for range 8 {
			if random.Float64() < taken {
				w.running(id(), h.ID, 1, owner(), priority(random.IntN(100)), lasts(time.Duration(1+random.IntN(4))*time.Hour),
					shaped(func(s *placement.Shape) { s.Preemptible = random.IntN(10) == 0 }))
			}
		}
	}
	shapes := make([]*placement.Shape, 50)
	for i := range shapes {
		resources := gpuResources(1 << (i % 4))
		resources.GPU.Name, resources.Memory = []string{"A100", "H100"}, spectest.AtLeast(spec.Size(1+i))
		shapes[i] = &placement.Shape{Groups: []placement.Group{{Nodes: 1 + i/40*(i%5+1), Resources: resources}}}
	}
	for range waiting {
		r := w.request(id(), 1, owner(), priority(random.IntN(100)))
		r.Shape = shapes[random.IntN(len(shapes))]
		w.Enqueue(r)
	}
	w.wait(time.Minute)
	return w
}

// brokerLimit is the most that a broker asks of one pass.
const brokerLimit = 200

// BenchmarkDecide times one pass over 1,000 hosts and a queue in 50 shapes.
func BenchmarkDecide(b *testing.B) {
	for _, c := range []struct {
		name  string
		fleet placement.Fleet
		taken float64
		limit int
	}{
		{name: "busy", taken: 0.98, limit: brokerLimit},
		{name: "idle", limit: brokerLimit},
		{name: "idle-unlimited", limit: placement.Unlimited},
		{name: "busy-policies", fleet: placement.Fleet{ReserveAfter: time.Second, Preemption: true, MaxGPUsPerUser: 420}, taken: 0.98, limit: brokerLimit},
	} {
		for _, waiting := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(c.name, "/waiting=", waiting), func(b *testing.B) {
				w := large(b, c.fleet, waiting, c.taken)
				var plan planner.Plan
				b.ReportAllocs()
				for b.Loop() {
					plan = planner.Decide(&w.State, w.now, c.limit, explain.Summary)
				}
				b.ReportMetric(float64(len(plan.Leases)), "leases")
				b.ReportMetric(float64(len(plan.Evict)), "evictions")
			})
		}
	}
}

// inPool spreads the runs of a world over 200 users in 10 projects, all with fair share.
func inPool(w *world, quota *int) *world {
	pool, random := newWorld(w.TB, placement.Fleet{Name: "project-0/pool", Cluster: true}), rand.New(rand.NewPCG(3, 4))
	sharing := placement.Sharing{Pool: "campus", Fleets: []string{"project-0/pool"}}
	for i := range 10 {
		sharing.Projects = append(sharing.Projects, placement.ProjectRules{Name: fmt.Sprint("project-", i), HalfLife: week, GPUs: quota})
	}
	pool.SetSharing(sharing)
	move := func(r placement.Request) placement.Request {
		n := random.IntN(200)
		r.Project, r.User = sharing.Projects[n%10].Name, fmt.Sprint("user-", n)
		r.Shape = r.Shape.InPool(r.Project)
		pool.AddPastUse(placement.PastUse{Project: r.Project, User: r.User, GPUSeconds: 3600 * random.Float64(), At: w.now})
		return r
	}
	for _, h := range w.Hosts() {
		h.Fleet = sharing.Fleets[0]
		pool.add(h)
	}
	for _, l := range w.Leases() {
		l.Request = move(l.Request)
		pool.AddLease(l)
	}
	for _, r := range w.Requests() {
		pool.Enqueue(move(r))
	}
	pool.now = w.now
	return pool
}

// BenchmarkFairShare times one pass of a pool's broker over 1,000 hosts and 10,000 waiting runs. With quotas, about half of the projects borrow.
func BenchmarkFairShare(b *testing.B) {
	for _, c := range []struct {
		name    string
		taken   float64
		quota   *int
		perUser int
	}{{"busy", 0.98, nil, 0}, {"idle", 0, nil, 0}, {"busy-quotas", 0.98, new(785), 0}, {"busy-both-quotas", 0.98, new(785), 44}} {
		b.Run(c.name, func(b *testing.B) {
			w := inPool(large(b, placement.Fleet{}, 10_000, c.taken), c.quota)
			w.PutFleet(placement.Fleet{Name: "project-0/pool", Cluster: true, MaxGPUsPerUser: c.perUser, Borrowing: c.perUser > 0})
			var plan planner.Plan
			for b.Loop() {
				plan = planner.Decide(&w.State, w.now, brokerLimit, explain.Summary)
			}
			b.ReportMetric(float64(len(plan.Leases)), "leases")
			b.ReportMetric(float64(len(plan.Evict)), "evictions")
		})
	}
}

// BenchmarkSnapshot times what the web process does with a busy broker's state of 10,000 waiting runs.
func BenchmarkSnapshot(b *testing.B) {
	w := large(b, placement.Fleet{}, 10_000, 0.98)
	w.step()
	queue, data := w.Requests(), w.encoded()
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			explain.List(&w.State, w.now)
		}
	})
	b.Run("explain", func(b *testing.B) {
		for b.Loop() {
			explainQueued(&w.State, queue[len(queue)/2].Key, w.now)
		}
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, json.Unmarshal(data, new(state.State)))
		}
		b.ReportMetric(float64(len(data)), "bytes")
		b.ReportMetric(float64(w.EncodedSize()), "estimated-bytes")
	})
}
