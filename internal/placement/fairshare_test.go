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
)

const week = 7 * 24 * time.Hour

func (w *world) follow(rules placement.ProjectRules) *world {
	rules.Name = "main"
	w.SetSharing(placement.Sharing{Projects: []placement.ProjectRules{rules}})
	return w
}

func (w *world) listed() (runs []string) {
	list, _ := explain.List(&w.State, w.now)
	for _, waiter := range list {
		runs = append(runs, waiter.Request.Key.Run)
	}
	return runs
}

func TestBlocksThatComeFreeTogetherAreSharedOut(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 6).follow(placement.ProjectRules{HalfLife: week, Weights: map[string]float64{"user-2": 2}})
	w.submit("one", 1, sweepOf(100, 0))
	w.submit("two", 1, sweepOf(100, 0), user("user-2"))
	w.starts("one@a", "two@a", "two@a", "one@a", "two@a", "two@a")
}

func TestPriorityComesBeforeFairShareAndAgeAfterIt(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 1).follow(placement.ProjectRules{HalfLife: week})
	w.running("long", "a", 1)
	w.wait(2 * time.Hour)
	w.submit("flood-1", 1)
	w.submit("flood-2", 1)
	w.submit("modest-1", 1, user("user-2"))
	w.submit("modest-2", 1, user("user-2"))
	w.submit("newcomer", 1, user("user-3"))
	w.submit("urgent", 1, priority(1))
	require.Equal(t, []string{"urgent", "modest-1", "newcomer", "modest-2", "flood-1", "flood-2"}, w.listed())
	why := w.why("flood-1")
	require.Equal(t, 5, why.Position)
	require.Contains(t, why.Message, "the user with the least recent GPU time goes first, and its user has 2.0 GPU-hours.")

	planned := explain.Preview(&w.State, w.request("planned", 1, user("user-4")), nil, w.now)
	require.Equal(t, 4, planned.Position)
}

func TestTheEstimatedStartFollowsFairShare(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 1).follow(placement.ProjectRules{HalfLife: week})
	w.running("first", "a", 1, lasts(time.Hour))
	began := w.now
	w.submit("flood", 1, lasts(time.Hour), sweepOf(200, 0))
	w.submit("modest", 1, user("user-2"))
	require.Equal(t, began.Add(time.Hour), w.why("modest").EstimatedStart)
}

func TestAStartsChargeIsReplacedByItsRealUseWhichHalves(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 4).follow(placement.ProjectRules{HalfLife: week})
	use := func() float64 {
		return planner.RecentUse(&w.State, w.now)[placement.Owner{Project: "main", User: "user-1"}]
	}
	w.running("short", "a", 2)
	w.wait(time.Minute)
	require.InEpsilon(t, 2*600, use(), 1e-9)
	w.finish("short")
	require.InEpsilon(t, 2*60, use(), 1e-3)
	w.wait(week)
	require.NoError(t, json.Unmarshal(w.encoded(), &w.State))
	require.InEpsilon(t, 60, use(), 1e-3)
}

// Users submit ever more runs of one size and priority, whose lengths differ widely, and each run that was waiting at some moment starts.
func TestAmongRunsOfOnePriorityAndSizeNobodyStarves(t *testing.T) {
	for seed := range uint64(30) {
		c := &chaos{world: cluster(t, placement.Fleet{}, 4, 2), Rand: rand.New(rand.NewPCG(seed, 0))}
		c.follow(placement.ProjectRules{HalfLife: pick(c, time.Hour, week), Weights: map[string]float64{"user-1": pick(c, 0.5, 1, 4)}})
		if c.IntN(2) == 0 {
			c.PutFleet(placement.Fleet{Name: "pool", MaxGPUsPerUser: 2, Borrowing: true})
		}
		c.AddPastUse(placement.PastUse{Project: "main", User: "user-3", GPUSeconds: 20 * 3600, At: c.now})
		var watched []placement.Key
		for step := 0; step < 30 || len(watched) > 0; step++ {
			require.Less(t, step, 3000, "seed %d: %v never start", seed, watched)
			for range 1 + c.IntN(2) {
				c.runs++
				r := c.submit(fmt.Sprint("run-", c.runs), 1, user(pick(c, "user-1", "user-1", "user-2", "user-3")), shaped(func(s *placement.Shape) { s.Preemptible = c.IntN(4) > 0 }))
				if step < 30 {
					watched = append(watched, r.Key)
				}
			}
			c.step()
			c.wait(pick(c, time.Minute, 10*time.Minute))
			c.RemoveLease(pick(c, c.Leases()...).ID, c.now)
			for _, l := range c.LeasesWhere(func(l *placement.Lease) bool { return l.Evicting }) {
				c.retry(l)
			}
			watched = slices.DeleteFunc(watched, func(key placement.Key) bool {
				_, waiting := c.Request(key)
				return !waiting
			})
		}
	}
}

// Each lease goes to the request that a plain search of the whole queue finds.
func TestEachStartGoesToTheUserWithTheLeastRecentUse(t *testing.T) {
	weights := map[string]float64{"user-1": 1, "user-2": 3}
	eachSeed(t, func(c *chaos) []placement.Fleet {
		c.follow(placement.ProjectRules{HalfLife: time.Hour, Weights: weights})
		return []placement.Fleet{{Name: "pool", Cluster: true}}
	}, func(c *chaos, plan planner.Plan) {
		used, leases, queue := planner.RecentUse(&c.State, c.now), c.Leases(), c.naiveOrder()
		for _, granted := range plan.Leases {
			queue = slices.DeleteFunc(queue, func(r placement.Request) bool { return !c.naiveFits(r, leases) })
			next := slices.MinFunc(queue, func(a, b placement.Request) int {
				return cmp.Or(b.Priority-a.Priority, cmp.Compare(used[a.Owner()]/weights[a.User], used[b.Owner()]/weights[b.User]))
			})
			require.Equal(c, next.Key, granted.Request.Key)
			if i := slices.Index(queue, next); next.NewPoints() > 1 {
				queue[i] = next.WithPoints(next.NewPoints() - 1)
			} else {
				queue = slices.Delete(queue, i, i+1)
			}
			leases = append(leases, granted)
			used[next.Owner()] += float64(c.gpusOf(next.User, "pool", []placement.Lease{granted})) * placement.StartCharge.Seconds()
		}
	})
}
