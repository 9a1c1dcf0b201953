package run

import (
	"fmt"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows/internal/call"
)

// runsTogether reports whether a new attempt's ranks share an activity. Those of a small gang each have their own, which Temporal UI shows.
func (r *run) runsTogether(rep *replica) bool {
	return len(rep.Lease.Nodes) > smallRun && r.changed("gang-activity")
}

// runGang starts one activity for the live ranks that have none, and that are to be followed to a milestone.
func (r *run) runGang(rep *replica, until wire.Milestone) {
	a := rep.Attempt
	order := wire.GangOrder{JobOrder: r.jobOrder(rep, 0, until), MasterDone: rep.Terms.StopCriteria == spec.StopMasterDone, Stopping: a.Cause != ""}
	for rank, job := range a.Jobs {
		if job.live() && job.abandonRun == nil && rep.milestone(job) == until {
			order.Ranks = append(order.Ranks, rank)
		}
	}
	if len(order.Ranks) == 0 {
		return
	}
	summary := fmt.Sprintf("attempt %d, %d of %d ranks, until %s", rep.Attempts, len(order.Ranks), len(a.Jobs), until)
	abandon := call.Start(r.Loop, r.watchOptions(summary), wire.RunGang, order, func(results []wire.RankResult, err error) {
		for _, rank := range order.Ranks {
			a.Jobs[rank].abandonRun = nil
		}
		if err != nil {
			r.failure = err
		}
		for _, result := range results {
			r.onMilestone(rep, result.Rank, result.JobResult)
		}
	})
	for _, rank := range order.Ranks {
		a.Jobs[rank].abandonRun = abandon
	}
}
