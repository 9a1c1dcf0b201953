package readmodel

import (
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

// relatives is what other rows say of some runs.
type relatives struct {
	// counts and sweepNames are by a sweep's ID, and dependencies by that of the run which waits.
	counts       map[string]api.Sweep
	sweepNames   map[string]string
	dependencies map[string][]api.Dependency
}

func readRelatives(ctx context.Context, s *store.Store, rows []store.Run) (r relatives, err error) {
	var sweeps, parents, mayDepend []string
	for _, row := range rows {
		if row.Points > 0 {
			sweeps = append(sweeps, row.ID)
		}
		if row.SweepID != "" {
			parents = append(parents, row.SweepID)
		} else {
			mayDepend = append(mayDepend, row.ID)
		}
	}
	if r.counts, err = s.SweepCounts(ctx, sweeps); err != nil {
		return r, err
	}
	if r.sweepNames, err = s.RunNames(ctx, parents); err != nil {
		return r, err
	}
	all, err := s.Dependencies(ctx, mayDepend...)
	r.dependencies = map[string][]api.Dependency{}
	for _, d := range all {
		r.dependencies[d.RunID] = append(r.dependencies[d.RunID], api.Dependency{Run: d.Name, RunID: d.TargetID, When: d.When, Status: d.Status, Input: d.IsInput})
	}
	return r, err
}

func (r relatives) addTo(run *api.Run, row store.Run) {
	run.DependsOn = r.dependencies[row.ID]
	if row.Points > 0 {
		run.Sweep = new(r.counts[row.ID])
		// A sweep has no jobs to add up.
		if !row.Status.Final() {
			run.RunningSince = run.StartedAt
		} else if row.StartedAt != 0 {
			run.RanSeconds = run.FinishedAt.Sub(run.StartedAt).Seconds()
		}
	}
	if row.SweepID != "" {
		run.Point = &api.Point{Sweep: r.sweepNames[row.SweepID], SweepID: row.SweepID, Index: row.PointIndex, Params: paramsOf(row.Params)}
	}
}
