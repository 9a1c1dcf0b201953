package job

import (
	"context"
	"errors"
	"sync"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// startMonitors starts what runs beside a job's watch. One that fails ends the watch, which is then repeated.
func (w *watch) startMonitors(ctx context.Context, machine *host.Host, all *sync.WaitGroup, stop context.CancelCauseFunc) {
	config := w.plan.config
	monitors := []func(context.Context, *host.Host) error{w.sampleUsage}
	if config.Type == spec.TypeService {
		monitors = append(monitors, w.probeService)
	}
	if config.Type == spec.TypeDevEnvironment {
		monitors = append(monitors, w.awaitInactivity)
	}
	if config.Checkpoint != nil && !config.Checkpoint.IntervalOrDefault().IsOff() {
		monitors = append(monitors, w.saveCheckpoints)
	}
	for _, monitor := range monitors {
		all.Go(func() {
			if err := monitor(ctx, machine); err != nil {
				stop(err)
			}
		})
	}
}

func (w *watch) stopRun(ctx context.Context, reason api.Reason, message string) error {
	err := signals.ToRun(ctx, w.Workflows, w.run, wire.Stop, wire.StopRun{Reason: reason, Message: message})
	if errors.Is(err, signals.ErrNoWorkflow) {
		return nil // the inspection reaps it
	}
	return err
}
