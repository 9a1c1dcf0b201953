// Package brokerage holds the activities that carry messages between runs, brokers and SQL.
package brokerage

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/internal/courier"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Desk serves the activities.
type Desk struct{ *plant.Plant }

// Report writes demands ahead, signals them, and only then updates the read model. So a run is
// pending once the broker has its request, and final once the broker has its release.
func (d Desk) Report(ctx context.Context, report wire.RunReport) (wire.None, error) {
	if err := d.tellBroker(ctx, report); err != nil {
		return wire.None{}, fmt.Errorf("tell the broker: %w", err)
	}
	return wire.None{}, d.Store.RecordReport(ctx, report)
}

func (d Desk) tellBroker(ctx context.Context, report wire.RunReport) error {
	if report.Priority != nil {
		change := wire.NewPriority{RunID: report.RunID, Priority: *report.Priority}
		if err := courier.ToBroker(ctx, d.Courier, report.Project, wire.RunPriority, change); err != nil {
			return err
		}
	}
	for _, lease := range report.Restarted {
		if err := courier.ToBroker(ctx, d.Courier, report.Project, wire.Restarted, lease); err != nil {
			return err
		}
	}
	return d.Demand(ctx, report.Project, report.Demands)
}

// RecordEvent adds a line to a run's story.
func (d Desk) RecordEvent(ctx context.Context, event wire.RunEvent) (wire.None, error) {
	return wire.None{}, d.Store.RecordEvent(ctx, event.Project, event.RunID, event.Message)
}

// toRun signals a run. One that has lost its workflow is reaped, which frees whatever the signal was about.
func toRun[T any](ctx context.Context, d Desk, run store.Run, signal wire.Signal[T], payload T) error {
	err := courier.ToRun(ctx, d.Courier, run, signal, payload)
	if !errors.Is(err, courier.ErrNoWorkflow) {
		return err
	}
	if run, err = d.Store.Run(ctx, run.ID); err != nil || run.Status.Final() {
		return err
	}
	return d.Courier.Reap(ctx, run, courier.Orphaned)
}

// final makes the error of a deposed broker one that is not retried.
func final(err error) error {
	if errors.Is(err, store.ErrDeposed) {
		return temporal.NewNonRetryableApplicationError(err.Error(), wire.Deposed, nil)
	}
	return err
}
