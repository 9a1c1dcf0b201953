package explain

import (
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
)

func tightestUsage(c *planner.Cursor, f *planner.FleetView) planner.Usage {
	tightest, _ := f.Limits.Tightest(c.Owner)
	return tightest.Usage(c.Owner)
}

// aloneOverLimit reports whether the cursor's request would pass a quota that it may not, even if its owner ran nothing else.
func aloneOverLimit(c *planner.Cursor, f *planner.FleetView) bool {
	usage := tightestUsage(c, f)
	return (!usage.Lends || !c.Shape.Preemptible) && (c.Shape.LeastGPUs > usage.Max || usage.Used == 0)
}

func quotaVerdict(c *planner.Cursor, f *planner.FleetView) verdict {
	const toBorrow = "With preemptible: true it could borrow idle GPUs."
	usage := tightestUsage(c, f)
	limit := "fleet " + f.Name + " allows each user "
	switch {
	case usage.Subject == "project":
		limit = "the pool guarantees the project "
	case usage.Lends:
		limit = "fleet " + f.Name + " guarantees each user "
	}
	limit += phrase.Count(usage.Max, "GPU") + " (" + usage.Key + ")"
	v := verdict{
		summary: "Its " + usage.Subject + " has " + phrase.Count(usage.Used, "GPU") + " in use or held, and " + limit + ".",
		advice:  "It starts when enough of that " + usage.Subject + "'s runs end, and blocks nobody meanwhile.",
	}
	switch {
	case usage.Lends && c.Shape.Preemptible:
		v.advice = "It borrows more as soon as there is room that no run within its quota can use."
		return v
	case aloneOverLimit(c, f):
		v = verdict{summary: "It alone would have more GPUs than it may: " + limit + ".", advice: "Ask for fewer GPUs, or have an admin raise the cap."}
	}
	if usage.Lends {
		v.advice = sentences(v.advice, toBorrow)
	}
	return v
}

func budgetVerdict(b *placement.SpentBudget) verdict {
	whose, meanwhile := "The project's", "A job that needs no GPU can still start on a host that has none."
	if b.User != "" {
		whose = "Its user's"
	}
	if b.Dollars {
		meanwhile = "The team's own hosts can still be used."
	}
	return verdict{
		summary: whose + " budget of " + b.Name + " is spent, and resets on " + b.Resets.UTC().Format(api.DateInMessage) + ".",
		advice:  meanwhile + " See berth budget.",
	}
}

// position is an entry's place in the queue, from 1. If the planner Reorders the queue, the entry must be in the State.
func position(s *state.State, e *state.Entry, now time.Time) int {
	if !planner.Reorders(s) {
		return s.Position(e)
	}
	return 1 + slices.IndexFunc(planner.Order(s, now), func(other *state.Entry) bool { return other.Key == e.Key })
}

// describeTurn says how fair share bears on a request that waits for room.
func describeTurn(p *planner.Pass, e *state.Entry, code planner.Code) string {
	if code != planner.CodeBusy && code != planner.CodeFragmented && code != planner.CodeReserved {
		return ""
	}
	var turns []string
	sharing, used := p.State.Sharing(), planner.RecentUse(p.State, placement.TimeOf(p.Now))
	for _, level := range []struct {
		noun  string
		owner placement.Owner
	}{{"project", placement.Owner{Project: e.Project}}, {"user", e.Owner()}} {
		if sharing.HalfLife(level.owner) == 0 {
			continue
		}
		turn := "Within its priority the " + level.noun + " with the least recent GPU time goes first, and its " + level.noun + " has " +
			strconv.FormatFloat(used[level.owner]/time.Hour.Seconds(), 'f', 1, 64) + " GPU-hours"
		if weight := sharing.Weight(level.owner); weight != 1 {
			turn += " at a weight of " + strconv.FormatFloat(weight, 'g', -1, 64)
		}
		turns = append(turns, turn+".")
	}
	return sentences(turns...)
}

// Borrows reports whether any lease of a run, or of a sweep's points, is beyond a quota.
func Borrows(s *state.State, runID string, now time.Time) bool {
	p := planner.NewPass(s, now, placement.Unlimited, nil)
	for l := range s.EachLease {
		if (l.Request.Key.Run == runID || l.Request.SweepID() == runID) && p.Borrows(l) {
			return true
		}
	}
	return false
}
