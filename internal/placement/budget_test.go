package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
)

func (w *world) spend(b placement.SpentBudget) {
	b.Name, b.Resets = "so much a day", epoch.Add(24*time.Hour)
	w.follow(placement.ProjectRules{Spent: []placement.SpentBudget{b}})
}

func TestASpentBudgetOfGPUHoursBarsOnlyItsUsersGPUsUntilItResets(t *testing.T) {
	w := cluster(t, placement.Fleet{MaxGPUsPerUser: 1, Borrowing: true}, 4, 0)
	w.running("under-way", "a", 1)
	w.spend(placement.SpentBudget{User: "user-1"})
	w.submit("gpu", 1, preemptible)
	w.submit("cpu", 0)
	w.submit("other", 1, user("user-2"))
	plan := w.starts("cpu@b", "other@a")
	require.Empty(t, plan.Evict)
	why := w.why("gpu")
	require.Equal(t, planner.CodeBudget, why.Code)
	require.Contains(t, why.Message, "Its user's budget of so much a day is spent, and resets on 2 Jan 2030 at 00:00 UTC.")

	w.now = plan.NextCheck
	w.starts("gpu@a")
}

func TestAJobThatWouldTieUpAGPUIsNotToldThatItCanStart(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 4)
	w.spend(placement.SpentBudget{})
	w.submit("cpu", 0)
	w.starts()
	require.Contains(t, w.why("cpu").Message, "A job that needs no GPU can still start on a host that has none.")
}

func TestASpentBudgetOfDollarsEmptiesTheCloudAndSparesTheTeamsOwnHosts(t *testing.T) {
	w := cloud(t, placement.Cloud{Min: 2, Max: 4})
	w.quote(offer("two", 2, 2))
	w.step()
	w.setStatus("m1", placement.Ready)
	w.setStatus("m2", placement.Ready)
	w.running("rented", "m1", 1)
	w.PutFleet(placement.Fleet{Name: "pool"})
	w.add(gpuHost("a", 2))
	w.running("own", "a", 1)
	w.spend(placement.SpentBudget{Dollars: true, Stop: true})
	w.submit("fits", 1)
	w.submit("no-gpu", 0)

	plan := w.starts("fits@a")
	require.Equal(t, []string{"rented budget"}, w.evicted(plan))
	require.Equal(t, []placement.Retirement{{Host: "m2", Reason: placement.RetireBudget}}, plan.Retire)
	require.Equal(t, planner.CodeBudget, w.why("no-gpu").Code)
	w.finish("rented")
	w.RemoveHost("m2")
	w.quote(offer("two", 2, 2))
	plan = w.starts()
	require.Len(t, plan.Retire, 1)
	require.Empty(t, plan.Rentals, "not even for nodes.min")
}
