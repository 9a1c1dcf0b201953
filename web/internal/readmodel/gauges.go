package readmodel

import (
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/store"
)

// Gauges reads what Prometheus is told of a project.
func Gauges(ctx context.Context, s *store.Store, project string) (metrics.Project, error) {
	state := metrics.Project{Name: project, Runs: map[api.RunStatus]int{}}
	counts, err := s.CountActiveRuns(ctx, project)
	if err != nil {
		return state, err
	}
	for _, count := range counts {
		state.Runs[count.Status] = count.Count
	}
	waiting, err := s.CountWaiting(ctx, project)
	if err != nil {
		return state, err
	}
	if state.Waiting = waiting.Count; waiting.Count > 0 {
		state.LongestWait = max(time.Since(waiting.Oldest.Time()), 0)
	}
	if state.Fleets, err = Fleets(ctx, s, project, ""); err != nil {
		return state, err
	}
	// A shared fleet counts for its owner alone, so that sums over projects are true.
	state.Fleets = slices.DeleteFunc(state.Fleets, func(fleet api.Fleet) bool { return fleet.Owner != "" })
	usage, err := s.ListLatestUsage(ctx, project)
	if err != nil {
		return state, err
	}
	state.Utilization = utilizationOf(state.Fleets, usage)
	stuck, err := s.CountStuck(ctx, project)
	if err != nil {
		return state, err
	}
	state.StuckBrokers, state.StuckRuns = stuck.Brokers, stuck.Runs
	strays, err := s.ListStrays(ctx, project)
	state.Strays = len(strays)
	return state, err
}

// utilizationOf counts a GPU with no job as idle, and leaves out one whose job's use of it is not known.
func utilizationOf(fleets []api.Fleet, usage []store.LatestUsage) map[string]float64 {
	unknown, busy := map[string]int{}, map[string]float64{}
	for _, job := range usage {
		unknown[job.InstanceID] += job.TiedUp
		if job.SampledAt != 0 {
			measured, gpus := job.Busy(job.TiedUp)
			unknown[job.InstanceID] -= measured
			busy[job.InstanceID] += gpus
		}
	}
	ratios := map[string]float64{}
	for _, fleet := range fleets {
		for _, i := range fleet.Instances {
			if known := i.GPUCount - unknown[i.ID]; known > 0 && (i.Status == api.InstanceIdle || i.Status == api.InstanceBusy) {
				ratios[i.ID] = min(busy[i.ID]/float64(known), 1)
			}
		}
	}
	return ratios
}
