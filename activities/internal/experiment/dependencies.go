// Package experiment holds the activities by which runs wait for each other: a run for its dependencies, and a sweep for its
// points. SQL has how they stand. A signal only says that it is worth another look.
package experiment

import (
	"context"

	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
)

const dependentsPerPage = 200

// Activities serves the activities.
type Activities struct{ *plant.Plant }

// CheckDependencies says how a run's dependencies stand.
func (a Activities) CheckDependencies(ctx context.Context, runID string) (wire.DependencyState, error) {
	all, err := a.Store.Dependencies(ctx, runID)
	return submission.JudgeDependencies(all), err
}

// AnnounceEnd follows the write that makes a run final. Whoever begins to wait for the run later sees that write.
func (a Activities) AnnounceEnd(ctx context.Context, runID string) (wire.None, error) {
	run, err := a.Store.Run(ctx, runID)
	if err == nil && run.SweepID != "" {
		err = a.WakeSweep(ctx, run.SweepID)
	}
	if err != nil {
		return wire.None{}, err
	}
	if awaited, err := a.Store.HasActiveDependents(ctx, runID); err != nil || !awaited {
		return wire.None{}, err
	}
	return wire.None{}, a.Workflows.WakeDependents(ctx, run)
}

// WakeDependents signals the runs that depend on one, in the order of their submission.
func (a Activities) WakeDependents(ctx context.Context, runID string) (wire.None, error) {
	for after := int64(0); ; {
		dependents, err := a.Store.Dependents(ctx, runID, after, dependentsPerPage)
		for i := 0; err == nil && i < len(dependents); i++ {
			if after = dependents[i].Number; !dependents[i].Status.Final() {
				err = reconcile.Signal(ctx, a.Plant, dependents[i], wire.Recheck, wire.None{})
			}
		}
		if err != nil || len(dependents) < dependentsPerPage {
			return wire.None{}, err
		}
	}
}
