package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
)

// stage brings a job's volumes, inputs and checkpoint to its host, which may take long, so a stop ends it with host.ErrStopped.
// It returns host.ErrStartFailed if no further try could succeed.
func (w *watch) stage(ctx context.Context, machine *host.Host) error {
	if !w.stages() {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	watcher.Go(func() { cancel(w.awaitStop(ctx)) })

	err := w.mountVolumes(ctx, machine)
	if err == nil {
		err = w.stageInputs(ctx, machine)
	}
	if err == nil {
		err = w.stageCheckpoint(ctx, machine)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, artifact.ErrDamaged):
		return fmt.Errorf("%w: %w", host.ErrStartFailed, err)
	}
	return err
}

func (w *watch) stages() bool {
	job := w.plan.job
	return job.HasInputs || job.Checkpoint != "" && w.job.Attempt > 1 || len(w.plan.config.NamedMounts()) > 0
}

// awaitStop returns host.ErrStopped once the job is being stopped.
func (w *watch) awaitStop(ctx context.Context) error {
	changed, unsubscribe := w.Store.Subscribe(store.RunTopic(w.run.ID))
	defer unsubscribe()
	for {
		if job, err := w.Store.Job(ctx, w.job.ID); err != nil {
			return err
		} else if job.Stopping {
			return host.ErrStopped
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *watch) stageInputs(ctx context.Context, machine *host.Host) error {
	inputs, err := w.Store.Inputs(ctx, w.run)
	if err != nil || len(inputs) == 0 {
		return err
	}
	return machine.Stage(ctx, w.job.ID, host.StagedInputs, func(to io.Writer) error { return w.Artifacts.WriteInputs(ctx, to, inputs) })
}

func (w *watch) stageCheckpoint(ctx context.Context, machine *host.Host) error {
	if w.plan.job.Checkpoint == "" {
		return nil
	}
	latest, warning, err := w.Artifacts.LatestCheckpoint(ctx, w.job)
	if err != nil || latest == nil {
		return err
	}
	return machine.Stage(ctx, w.job.ID, host.StagedCheckpoint, func(to io.Writer) error {
		event := w.ofRank(fmt.Sprintf("Sending the checkpoint to %s: %s", w.instance.Name, artifact.FormatSize(latest.Bytes)))
		if warning != "" {
			event = w.warning(warning)
		}
		if err := w.Store.RecordEvent(ctx, w.run.Project, w.run.ID, event); err != nil {
			return err
		}
		return w.Artifacts.WriteCheckpoint(ctx, to, *latest, w.plan.job.Checkpoint)
	})
}
