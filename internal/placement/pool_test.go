package placement_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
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
