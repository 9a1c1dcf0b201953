package placement_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
)

// campus shares main/lab, whose host is a. Each project also has a fleet named own, with a host named after the project.
func campus(t testing.TB, gpus int, projects ...placement.ProjectRules) *world {
	w := newWorld(t, placement.Fleet{Name: "main/lab"})
	w.SetSharing(placement.Sharing{Pool: "campus", Fleets: []string{"main/lab"}, Projects: projects})
	w.addTo("main/lab", "a", gpus)
	for _, p := range projects {
		w.PutFleet(placement.Fleet{Name: p.Name + "/own"})
		w.addTo(p.Name+"/own", p.Name+"-host", 1)
	}
	return w
}

func (w *world) addTo(fleet, name string, gpus int) {
	h := gpuHost(name, gpus)
	h.Fleet = fleet
	w.add(h)
}

// of makes a run one of a project's, which names some fleets. It comes last among a run's options.
func of(project string, fleets ...string) runOption {
	return func(r *placement.Request) {
		r.Shape.Fleets = fleets
		r.Project, r.Shape = project, r.Shape.InPool(project)
	}
}

func TestAProjectHasItsOwnFleetsAndTheSharedOnes(t *testing.T) {
	w := campus(t, 1, placement.ProjectRules{Name: "main"}, placement.ProjectRules{Name: "vision"})
	w.submit("named", 1, of("vision", "own"))
	w.submit("any", 1, of("vision"))
	w.submit("third", 1, of("vision"))
	w.submit("trespasser", 1, of("vision", "main/own"))
	w.starts("named@vision-host", "any@a")
	require.Equal(t, planner.CodeNeverFits, w.why("trespasser").Code)
	require.NotContains(t, fmt.Sprint(w.why("third")), "main-host")
}

func TestProjectsTakeTurnsByWeightAndThenKeepTheirOwnOrder(t *testing.T) {
	w := campus(t, 6, placement.ProjectRules{Name: "main"}, placement.ProjectRules{Name: "vision", Weight: 2, HalfLife: week})
	for i := range 4 {
		w.submit(fmt.Sprint("main-", i), 1, user(fmt.Sprint("user-", i/3)), of("main", "lab"))
	}
	for i := range 5 {
		w.submit(fmt.Sprint("vision-", i), 1, user(fmt.Sprint("user-", i/4)), of("vision", "main/lab"))
	}
	require.Equal(t, "main-0@a vision-0@a vision-4@a main-1@a vision-1@a vision-2@a", strings.Join(placed(w.step()), " "))
}

func TestAProjectGetsItsGuaranteeBackAndItsOwnFleetsDoNotCount(t *testing.T) {
	w := campus(t, 4, placement.ProjectRules{Name: "main", GPUs: new(2)}, placement.ProjectRules{Name: "vision", GPUs: new(2)})
	w.submit("lr", 1, preemptible, sweepOf(9, 0), of("main"))
	require.Len(t, w.step().Leases, 5)
	w.wait(time.Hour)
	for i := range 4 {
		w.submit(fmt.Sprint("guest-", i), 1, of("vision"))
	}
	plan := w.starts("guest-0@vision-host")
	require.Len(t, plan.Evict, 2)
	require.Contains(t, w.why("guest-1").Message, "waiting for interrupted runs")
	require.InEpsilon(t, 4*3600, planner.RecentUse(&w.State, w.now)[placement.Owner{Project: "main"}], 0.01)
}

func TestAProjectThatIsLeavingTakesNoNewSharedBlocks(t *testing.T) {
	w := campus(t, 4, placement.ProjectRules{Name: "main"}, placement.ProjectRules{Name: "vision", Leaving: true})
	w.submit("lr", 1, sweepOf(3, 0), of("vision"))
	w.starts("lr@vision-host")
}

func TestAMachineOfAPoolsProjectHasAPlainName(t *testing.T) {
	w := campus(t, 0, placement.ProjectRules{Name: "main"}, placement.ProjectRules{Name: "vision"})
	w.PutFleet(placement.FleetOf(parse(t, "{type: fleet, name: cloud, nodes: 0..2}").Fleet).InPool("vision"))
	w.submit("may-not", 2, of("main"))
	w.submit("rents", 2, of("vision"))
	w.quote(offer("two", 2, 2).InPool("vision"))
	plan := w.decide()
	rentals := plan.Decision(&w.State, w.now, new(planner.Sequence)).Rentals
	require.Len(t, rentals, 1)
	require.Equal(t, "rents vision/cloud cloud-0", rentals[0].For.Run+" "+rentals[0].Quotes[0].Host.Fleet+" "+rentals[0].Quotes[0].Host.Name)
}

// lendingCampus is a campus whose shared fleet guarantees each user 2 GPUs, and each of two projects 4.
func lendingCampus(t testing.TB) *world {
	w := campus(t, 8, placement.ProjectRules{Name: "main", GPUs: new(4)}, placement.ProjectRules{Name: "vision", GPUs: new(4)})
	w.PutFleet(placement.Fleet{Name: "main/lab", MaxGPUsPerUser: 2, Borrowing: true})
	return w
}

func (w *world) flood(name string, runs int, options ...runOption) {
	for i := range runs {
		w.running(fmt.Sprint(name, "-", i), "a", 1, append([]runOption{preemptible, priority(9)}, options...)...)
	}
}

func TestAUsersGuaranteeHoldsInAProjectThatHasUsedUpItsOwn(t *testing.T) {
	for name, kind := range map[string]runOption{"notebook": endless, "task": preemptible, "sweep": sweepOf(1, 0)} {
		t.Run(name, func(t *testing.T) {
			w := lendingCampus(t)
			w.flood("flood", 4, of("main", "lab"))
			w.flood("guest", 4, user("user-3"), of("vision", "main/lab"))
			w.submit("more", 1, preemptible, priority(9), of("main", "lab"))
			w.submit("modest", 1, kind, user("user-2"), of("main", "lab"))
			require.Equal(t, []string{"modest", "more"}, w.listed())
			require.Equal(t, []string{"flood-3 reclaimed"}, w.evicted(w.step()), "the other project keeps its guarantee, though its runs are younger")
			require.Empty(t, w.step().Evict)
			require.Equal(t, planner.CodePreempting, w.why("modest").Code)
			w.finish("flood-3")
			w.starts("modest@a")
		})
	}
}

func TestAProjectsBorrowersAreFirstThoseOfItsUsers(t *testing.T) {
	w := lendingCampus(t)
	w.flood("flood", 8, of("main", "lab"))
	w.submit("more", 1, preemptible, priority(9), of("main", "lab"))
	w.submit("modest", 1, preemptible, user("user-2"), of("main", "lab"))
	require.Equal(t, []string{"flood-7 reclaimed"}, w.evicted(w.step()))
	w.finish("flood-7")
	w.starts("modest@a")
	require.False(t, explain.Borrows(&w.State, "modest", w.now))
	w.submit("guest", 1, user("user-3"), of("vision", "main/lab"))
	require.Equal(t, []string{"flood-6 reclaimed"}, w.evicted(w.step()))
}

func TestNoRunsOfAPoolEvictEachOtherInALoop(t *testing.T) {
	evictions := 0
	for seed := range uint64(300) {
		c := &chaos{world: lendingCampus(t), Rand: rand.New(rand.NewPCG(seed, 0))}
		c.PutFleet(placement.Fleet{Name: "main/lab", Cluster: true, MaxGPUsPerUser: pick(c, 2, 4), Borrowing: true, Preemption: c.IntN(2) == 0})
		c.addTo("main/lab", "b", 4)
		for step := range 40 {
			if leases := c.Leases(); len(leases) > 0 && c.IntN(3) == 0 {
				c.RemoveLease(pick(c, leases...).ID, c.now)
			}
			c.submit(fmt.Sprint("run-", step), pick(c, 1, 1, 1, 2, 4), nodes(pick(c, 1, 1, 1, 2)), priority(c.IntN(3)), user(fmt.Sprint("user-", c.IntN(1+step/6))),
				shaped(func(s *placement.Shape) { s.Preemptible = c.IntN(5) > 0 }), of(pick(c, "main", "main", "vision"), "main/lab"))
			times := map[placement.Key]int{}
			for settled := false; !settled; c.wait(time.Second) {
				plan := c.step()
				c.checkOwnership()
				stopping := c.LeasesWhere(func(l *placement.Lease) bool { return l.Evicting })
				if settled = len(stopping) == 0 && !plan.More; len(stopping) > 0 {
					l := pick(c, stopping...)
					evictions++
					times[l.Request.Key]++
					require.LessOrEqual(t, times[l.Request.Key], 2, "seed %d: %v is evicted again and again", seed, l.Request.Key)
					c.retry(l)
				}
			}
		}
	}
	require.Greater(t, evictions, 300)
}
