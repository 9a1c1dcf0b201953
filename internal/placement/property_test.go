package placement_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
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

// chaos drives a world with seeded random events.
type chaos struct {
	*world
	*rand.Rand
	runs int
	// borrows has naiveFits look past the quotas that lend.
	borrows bool
}

var chaosUsers = []string{"user-1", "user-2"}

// future is a copy of the world, to play forward.
func (c *chaos) future() *chaos {
	return &chaos{world: &world{TB: c.TB, State: *c.Clone(), now: c.now, lastID: c.lastID, machines: c.machines}, Rand: c.Rand}
}

func pick[T any](c *chaos, choices ...T) T { return choices[c.IntN(len(choices))] }

// eachSeed calls check before every step of many random histories. Setup returns the fleets.
func eachSeed(t *testing.T, setup func(*chaos) []placement.Fleet, check func(*chaos, planner.Plan)) {
	for seed := range uint64(80) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			c := &chaos{world: newWorld(t), Rand: rand.New(rand.NewPCG(seed, 0))}
			for _, f := range setup(c) {
				c.PutFleet(f)
				for i := 0; f.Cloud == nil && i < 1+c.IntN(5); i++ {
					h := gpuHost(fmt.Sprint(f.Name, i), pick(c, 0, 2, 4, 8, 8))
					h.Fleet, h.GPUName, h.Blocks = f.Name, pick(c, "H100", "A100"), pick(c, h.Blocks, h.Blocks, 2, 1)
					c.add(h)
				}
			}
			for range 50 {
				for range 1 + c.IntN(4) {
					c.event()
				}
				plan := c.decide()
				check(c, plan)
				c.apply(plan)
				c.checkOwnership()
			}
		})
	}
}

func (c *chaos) event() {
	c.wait(time.Duration(c.IntN(60)) * time.Second)
	leases, hosts, queue := c.Leases(), c.Hosts(), c.Requests()
	switch n := c.IntN(20); {
	case n == 0 && len(leases) > 0:
		c.retry(pick(c, leases...))
	case n < 6 && len(leases) > 0:
		c.RemoveLease(pick(c, leases...).ID, c.now)
	case n == 6 && len(leases) > 0:
		c.Requeue(pick(c, leases...).ID, c.now)
	case n == 7 && len(queue) > 0:
		c.reprioritise(pick(c, queue...).Key.Run, c.IntN(4))
	case n == 8 && len(queue) > 0:
		c.Dequeue(pick(c, queue...).Key)
	case n > 8 && n < 12 && len(hosts) > 0:
		if h := pick(c, hosts...); h.Status == placement.Retiring {
			c.RemoveHost(h.ID)
		} else {
			c.setStatus(h.ID, pick(c, placement.Ready, placement.Ready, placement.Ready, placement.Ready, placement.Draining, placement.Unreachable))
		}
	default:
		c.arrive()
	}
	if c.IntN(4) > 0 {
		c.quote(offer("single", 2, 1, single), offer("two", 2, 2), offer("eight", 8, 5, zone("east-2")), offer("rest", 8, 5, zone("east-2"), func(q *placement.Quote) { q.Group = 1 }))
	}
}

func (c *chaos) arrive() {
	c.runs++
	r := c.request(fmt.Sprint("run-", c.runs), pick(c, 0, 1, 1, 2, 4, 8), nodes(pick(c, 1, 1, 1, 1, 2, 3)), priority(c.IntN(4)), user(pick(c, chaosUsers...)))
	r.Wait, r.Key.Replica = c.IntN(10) > 0, pick(c, 0, 0, 0, 3)
	r.Submitted = r.Submitted.Add(-time.Duration(pick(c, 0, 0, 0, 1)) * time.Hour)
	s := r.Shape
	s.Preemptible = c.IntN(2) == 0
	switch c.IntN(14) {
	case 0:
		s.Groups = append(s.Groups, placement.Group{Nodes: 1, Resources: gpuResources(pick(c, 1, 4))})
	case 1:
		s.Groups[0].Resources.GPU.Name = []string{"H100"}
	case 2:
		s.Groups[0].Resources.Memory = spectest.AtLeast[spec.Size](200)
	case 3:
		s.Groups[0].Ports = []int{80}
	case 4:
		s.Endless = true
	case 5, 6, 7:
		s.Lifetime = pick(c, time.Minute, time.Hour)
	case 8:
		s.RentAfter = 3 * time.Minute
	}
	if c.IntN(8) == 0 {
		sweepOf(1+c.IntN(9), pick(c, 0, 0, 1, 3))(&r)
	}
	c.Enqueue(r)
}

// checkOwnership is invariants 1 and 3: no block, GPU or port has two owners, and a gang is whole.
func (c *chaos) checkOwnership() {
	owners := map[string]int64{}
	own := func(l *placement.Lease, host, kind string, list []int) {
		for _, n := range list {
			name := fmt.Sprint(host, " ", kind, " ", n)
			require.Zero(c, owners[name], "%s has two owners", name)
			owners[name] = l.ID
		}
	}
	for _, l := range c.Leases() {
		require.Len(c, l.Nodes, l.Request.Shape.Nodes())
		if sweep := l.Request.Sweep; sweep != nil && sweep.MaxRunning > 0 {
			require.LessOrEqual(c, pointsOf(sweep.ID, c.Leases()), sweep.MaxRunning)
		}
		first, _ := c.Host(l.Nodes[0].Host)
		for rank, n := range l.Nodes {
			h, _ := c.Host(n.Host)
			g := l.Request.Shape.GroupOf(rank)
			require.True(c, l.RankOn(n.Host) == rank && h.Fleet == first.Fleet && h.Zone == first.Zone, "a gang has distinct hosts of one fleet and zone")
			require.True(c, len(n.Blocks) == naiveBlocks(g, &h) && len(n.GPUs) == g.MinGPUs(), "%+v is not the least that meets %s", n, g.Resources)
			own(&l, n.Host, "block", n.Blocks)
			own(&l, n.Host, "GPU", n.GPUs)
			own(&l, n.Host, "port", g.Ports)
		}
	}
}

// naiveBlocks counts up to the blocks that meet a group's minimums. It is zero if none do.
func naiveBlocks(g *placement.Group, h *placement.Host) int {
	r := g.Resources
	if gpus := g.MinGPUs(); gpus > 0 && len(r.GPU.Name) > 0 && !slices.Contains(r.GPU.Name, h.GPUName) {
		return 0
	}
	for n := 1; n <= h.Blocks; n++ {
		if n*h.GPUs >= g.MinGPUs()*h.Blocks && float64(n)*h.MemoryGB >= float64(r.Memory.MinOr(0))*float64(h.Blocks) {
			return n
		}
	}
	return 0
}

// naiveFits tries every way of putting a request on the ready hosts beside some leases.
func (c *chaos) naiveFits(r placement.Request, leases []placement.Lease) bool {
	if r.Sweep != nil && r.Sweep.MaxRunning > 0 && pointsOf(r.Sweep.ID, leases) >= r.Sweep.MaxRunning {
		return false
	}
	var try func(taken []placement.Host, f placement.Fleet, allowed int) bool
	try = func(taken []placement.Host, f placement.Fleet, allowed int) bool {
		if len(taken) == r.Shape.Nodes() || allowed < 0 {
			return allowed >= 0
		}
		g := r.Shape.GroupOf(len(taken))
		return slices.ContainsFunc(c.Hosts(), func(h placement.Host) bool {
			if h.Fleet != f.Name || h.Status != placement.Ready || slices.ContainsFunc(taken, func(o placement.Host) bool { return o.ID == h.ID }) {
				return false
			}
			free, need := h.Blocks, naiveBlocks(g, &h)
			for _, l := range leases {
				if rank := l.RankOn(h.ID); rank >= 0 {
					if free -= len(l.Nodes[rank].Blocks); len(g.Ports) > 0 && len(l.Request.Shape.GroupOf(rank).Ports) > 0 {
						return false
					}
				}
			}
			return need > 0 && need <= free && try(append(slices.Clip(taken), h), f, allowed-need*h.GPUs/h.Blocks)
		})
	}
	return slices.ContainsFunc(c.Fleets(), func(f placement.Fleet) bool {
		allowed := placement.Unlimited
		if lent := c.borrows && f.Borrowing && r.Shape.Preemptible; f.MaxGPUsPerUser > 0 && !lent {
			allowed = max(f.MaxGPUsPerUser-c.gpusOf(r.User, f.Name, leases), 0)
		}
		return (f.Cluster || r.Shape.Nodes() == 1) && try(nil, f, allowed)
	})
}

// gpusOf counts those that a user ties up.
func (c *chaos) gpusOf(user, fleet string, leases []placement.Lease) int {
	gpus := 0
	for _, l := range leases {
		for _, n := range l.Nodes {
			if h, _ := c.Host(n.Host); l.Request.User == user && h.Fleet == fleet {
				gpus += len(n.Blocks) * h.GPUs / h.Blocks
			}
		}
	}
	return gpus
}

func (c *chaos) naiveOrder() []placement.Request {
	queue := c.Requests()
	c.Shuffle(len(queue), func(i, j int) { queue[i], queue[j] = queue[j], queue[i] })
	slices.SortFunc(queue, func(a, b placement.Request) int {
		return cmp.Or(b.Priority-a.Priority, a.Submitted.Compare(b.Submitted), min(a.NewPoints(), 1)-min(b.NewPoints(), 1), cmp.Compare(a.Key.Run, b.Key.Run))
	})
	return queue
}

// Invariant 2: each request, in its turn, starts if and only if it can.
func TestARequestStartsExactlyWhenItFitsInItsTurn(t *testing.T) {
	eachSeed(t, func(c *chaos) []placement.Fleet {
		return []placement.Fleet{{Name: "east", Cluster: true, MaxGPUsPerUser: pick(c, 0, 0, 10)}, {Name: "west", Cluster: c.IntN(2) == 0}}
	}, func(c *chaos, plan planner.Plan) {
		leases, granted, denied := c.Leases(), plan.Leases, plan.Denied
		for _, r := range c.naiveOrder() {
			for range max(r.NewPoints(), 1) {
				got := len(granted) > 0 && granted[0].Request.Key == r.Key
				require.Equal(c, c.naiveFits(r, leases), got, "whether %v starts", r.Key)
				if got {
					leases, granted = append(leases, granted[0]), granted[1:]
				} else if !r.Wait {
					require.Equal(c, r.Key, denied[0].Request.Key)
					denied = denied[1:]
				}
			}
		}
		require.Equal(c, planner.Plan{Leases: granted, Denied: denied}, planner.Plan{Leases: plan.Leases[len(plan.Leases):], Denied: plan.Denied[len(plan.Denied):],
			Evict: plan.Evict, Holds: plan.Holds, NextCheck: plan.NextCheck}, "nothing else happens")

		// Invariant 4.
		p := planner.NewPass(&c.State, c.now, placement.Unlimited, explain.Summary)
		p.Walk(nil)
		require.LessOrEqual(c, p.Visits, len(plan.Leases)+len(plan.Denied)+len(c.Classes()))
	})
}

func TestPreemptionIsNeverInVain(t *testing.T) {
	evictions := 0
	eachSeed(t, func(*chaos) []placement.Fleet {
		return []placement.Fleet{{Name: "pool", Cluster: true, Preemption: true}}
	}, func(c *chaos, plan planner.Plan) {
		if len(plan.Evict) == 0 {
			return
		}
		evictions += len(plan.Evict)
		for _, e := range plan.Evict {
			l, _ := c.Lease(e.Lease)
			r, _ := c.Request(e.For)
			require.True(c, l.Request.Shape.Preemptible && !l.Evicting && l.Request.Priority < r.Priority)
		}
		c.checkFirstEvictionsAreNeeded(plan)

		future := c.future()
		future.apply(plan)
		require.Empty(c, future.decide().Evict, "asking again evicts nobody more")
		for _, l := range future.Leases() {
			if l.Evicting {
				future.RemoveLease(l.ID, c.now)
			}
		}
		next := future.step()
		for _, e := range plan.Evict {
			started := slices.ContainsFunc(next.Leases, func(l placement.Lease) bool { return l.Request.Key == e.For })
			require.True(c, started, "%v evicted a run and did not start: %v", e.For, placed(next))
		}
	})
	require.Greater(t, evictions, 100)
}

// checkFirstEvictionsAreNeeded looks at the first to hold anything, whom no other hold can have hindered. A sweep's
// evictions may be for several points, and are compared with those of separate runs elsewhere.
func (c *chaos) checkFirstEvictionsAreNeeded(plan planner.Plan) {
	r, _ := c.Request(plan.Holds[0].For)
	for _, spared := range plan.Evict {
		if spared.For != r.Key || r.NewPoints() > 1 {
			continue
		}
		staying := slices.DeleteFunc(c.Leases(), func(l placement.Lease) bool {
			return l.Evicting || l.ID != spared.Lease && slices.Contains(plan.Evict, placement.Eviction{Lease: l.ID, For: r.Key, Cause: spared.Cause})
		})
		require.False(c, c.naiveFits(r, append(staying, plan.Leases...)), "%v did not need to evict lease %d", r.Key, spared.Lease)
	}
}

func everything(c *chaos) []placement.Fleet {
	policies := func(f placement.Fleet) placement.Fleet {
		f.Cluster, f.ReserveAfter, f.Preemption, f.MaxGPUsPerUser = true, pick(c, 0, 2*time.Minute), c.IntN(2) == 0, pick(c, 0, 0, 16)
		return f
	}
	limits := &placement.Cloud{Min: pick(c, 0, 0, 1), Max: pick(c, 1, 3, 6, placement.Unlimited), MaxHourlySpend: pick(c, 0, 0, 12.0), IdleDuration: time.Hour}
	return []placement.Fleet{policies(placement.Fleet{Name: "pool"}), policies(placement.Fleet{Name: "cloud", Cloud: limits})}
}

// sharingToo sometimes adds fair share and borrowing to everything.
func sharingToo(c *chaos) []placement.Fleet {
	fleets := everything(c)
	if c.IntN(2) == 0 {
		c.follow(placement.ProjectRules{HalfLife: time.Hour})
	}
	if c.IntN(2) == 0 {
		fleets[0].MaxGPUsPerUser, fleets[0].Borrowing = 4, true
	}
	return fleets
}

func TestShortcutsChangeNoDecision(t *testing.T) {
	eachSeed(t, sharingToo, func(c *chaos, plan planner.Plan) {
		p := planner.NewPass(&c.State, c.now, placement.Unlimited, explain.Summary)
		p.Observe = func(*planner.Cursor, *state.Entry, *planner.Outcome) {}
		p.Walk(nil)
		p.Finish()
		require.Equal(c, p.Plan.Leases, plan.Leases, "looking at every request gives the same leases")
		require.Equal(c, p.Plan.Evict, plan.Evict)

		limit := c.IntN(3)
		short := planner.Decide(&c.State, c.now, limit, explain.Summary)
		require.LessOrEqual(c, len(short.Leases)+len(short.Rentals), limit)
		require.True(c, slices.Equal(placed(short), placed(plan)[:len(short.Leases)]), "a limit gives a prefix")
	})
}

func TestLimitsHoldAndPlansSettle(t *testing.T) {
	rentals := 0
	eachSeed(t, everything, func(c *chaos, plan planner.Plan) {
		rentals += len(plan.Rentals)
		future := c.future()
		for steps := 0; acts(plan); steps++ {
			require.Less(c, steps, 8, "the planner keeps changing its mind: %+v", plan)
			for _, r := range plan.Retire {
				require.Empty(c, future.LeasesOn(r.Host), "a busy machine is given back")
			}
			future.apply(plan)
			future.checkLimits()
			plan = future.decide()
		}
		// Nothing happens before the next check, so the broker may sleep until then.
		future.now = cmp.Or(plan.NextCheck, c.now.Add(1000*time.Hour)).Add(-time.Microsecond)
		later := future.decide()
		if later.Denied = nil; acts(later) && !slices.ContainsFunc(later.WantQuotes, func(q planner.QuoteWant) bool { return q.Missing }) {
			require.Fail(c, "time alone changed the plan", "%+v", later)
		}
	})
	require.Greater(t, rentals, 300)
}

func acts(plan planner.Plan) bool {
	return len(plan.Leases)+len(plan.Denied)+len(plan.Evict)+len(plan.Rentals)+len(plan.Retire) > 0
}

func (c *chaos) checkLimits() {
	for _, f := range c.Fleets() {
		machines, spend := 0, 0.0
		for _, h := range c.Hosts() {
			if h.Fleet == f.Name {
				machines, spend = machines+1, spend+h.Price
				require.True(c, h.Status != placement.Retiring || len(c.LeasesOn(h.ID)) == 0)
			}
		}
		if f.Cloud != nil {
			require.LessOrEqual(c, machines, f.Cloud.Max)
			require.LessOrEqual(c, spend, cmp.Or(f.Cloud.MaxHourlySpend, spend))
		}
		for _, user := range chaosUsers {
			require.LessOrEqual(c, c.gpusOf(user, f.Name, c.Leases()), cmp.Or(f.MaxGPUsPerUser, placement.Unlimited))
		}
	}
}

func TestAnEncodedStateDecidesTheSame(t *testing.T) {
	eachSeed(t, sharingToo, func(c *chaos, plan planner.Plan) {
		if c.IntN(10) > 0 {
			return
		}
		data := c.encoded()
		unquoted := &world{TB: c.TB, State: *c.Clone()}
		unquoted.DropQuotes()
		require.GreaterOrEqual(c, c.EncodedSize(), len(unquoted.encoded()))
		decoded := &world{TB: c.TB, now: c.now}
		require.NoError(c, json.Unmarshal(data, &decoded.State))
		require.Equal(c, plan, decoded.decide())
		require.Equal(c, string(data), string(decoded.encoded()))

		list, _ := explain.List(&c.State, c.now)
		order := c.naiveOrder()
		require.Len(c, list, len(order))
		stepsBack := 0
		for i := 1; i < len(list); i++ {
			if slices.Index(order, list[i].Request) < slices.Index(order, list[i-1].Request) {
				stepsBack++
			}
		}
		require.True(c, c.Sharing().Fair() || stepsBack <= 1, "those that could only borrow come last, and keep their order")
		for i, r := range order {
			if planner.Reorders(&c.State) {
				r = list[i].Request
			}
			why, _ := explainQueued(&c.State, r.Key, c.now)
			starts := slices.ContainsFunc(plan.Leases, func(l placement.Lease) bool { return l.Request.Key == r.Key })
			require.Equal(c, r, list[i].Request)
			require.Equal(c, i+1, why.Position)
			require.True(c, starts == (why.Code == planner.CodeStarting) && starts == (list[i].Code == planner.CodeStarting))
			require.True(c, why.Code != "" && why.Message != "" && list[i].Code != "" && list[i].Message != "", "%+v %+v", why, list[i])
			require.NotContains(c, why.Message, "run-")
		}
		require.Equal(c, string(data), string(c.encoded()), "planning and explaining change nothing")
	})
}
