package readmodel

import (
	"context"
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
		if count.Status == api.RunSubmitted || count.Status == api.RunPending {
			state.LongestWait = max(state.LongestWait, time.Since(count.Oldest.Time()))
		}
	}
	if state.Fleets, err = Fleets(ctx, s, project, ""); err != nil {
		return state, err
	}
	stuck, err := s.CountStuck(ctx, project)
	if err != nil {
		return state, err
	}
	state.StuckBrokers, state.StuckRuns = stuck.Brokers, stuck.Runs
	strays, err := s.ListStrays(ctx, project)
	state.Strays = len(strays)
	return state, err
}
