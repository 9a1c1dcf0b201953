// Package brokerage holds the activities that carry messages between runs, brokers and SQL.
package brokerage

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/activities/internal/experiment"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/wire"
)

// Activities serves the activities.
type Activities struct{ *plant.Plant }

// Report writes demands ahead, signals them, and only then updates the read model. So a run is
// pending once the broker has its request, and final once the broker has its release.
func (a Activities) Report(ctx context.Context, report wire.RunReport) (wire.None, error) {
	if report.PointFailed {
		if err := a.Store.CountFailure(ctx, report.RunID); err != nil {
			return wire.None{}, err
		}
	}
	if err := a.tellBroker(ctx, report); err != nil {
		return wire.None{}, fmt.Errorf("tell the broker: %w", err)
	}
	switch err := a.Store.RecordReport(ctx, report); {
	case err == nil && report.Standing.Status.Final():
		return experiment.Activities(a).AnnounceEnd(ctx, report.RunID)
	case err == nil && report.PointFailed:
		return wire.None{}, a.announceFailure(ctx, report.RunID)
	default:
		return wire.None{}, err
	}
}

func (a Activities) tellBroker(ctx context.Context, report wire.RunReport) error {
	if report.Priority != nil {
		change := wire.NewPriority{RunID: report.RunID, Priority: *report.Priority}
		if err := signals.ToBroker(ctx, a.Workflows, report.Project, wire.RunPriority, change); err != nil {
			return err
		}
	}
	for _, lease := range report.Restarted {
		if err := signals.ToBroker(ctx, a.Workflows, report.Project, wire.Restarted, lease); err != nil {
			return err
		}
	}
	return a.Workflows.Demand(ctx, a.Store, report.Project, report.Demands)
}

// RecordEvent adds a line to a run's story.
func (a Activities) RecordEvent(ctx context.Context, event wire.RunEvent) (wire.None, error) {
	return wire.None{}, a.Store.RecordEvent(ctx, event.Project, event.RunID, event.Message)
}

// final makes the error of a fenced broker one that is not retried.
func final(err error) error {
	if errors.Is(err, store.ErrFenced) {
		return temporal.NewNonRetryableApplicationError(err.Error(), wire.Fenced, nil)
	}
	return err
}
