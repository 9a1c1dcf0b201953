package job

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// awaitInactivity stops a dev environment that nobody has been connected to for inactivity_duration.
// It reads the run's latest limit, which can be changed while the job runs.
func (w *watch) awaitInactivity(ctx context.Context, _ *host.Host) error {
	changed, unsubscribe := w.Store.Subscribe(store.RunTopic(w.run.ID))
	defer unsubscribe()
	// Nobody can connect while berthd is down, so a new watch counts afresh.
	watched := time.Now()
	for {
		limit, attached, err := w.inactivity(ctx)
		if err != nil {
			return err
		}
		left := limit.Std() - min(time.Since(watched), time.Since(attached)-store.AttachInterval)
		if left <= 0 {
			return w.stopRun(ctx, api.ReasonInactivity, "Nobody was connected for "+limit.String())
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-time.After(left):
		}
	}
}

func (w *watch) inactivity(ctx context.Context) (limit spec.Duration, attached time.Time, err error) {
	run, err := w.Store.Run(ctx, w.run.ID)
	if err != nil {
		return 0, attached, err
	}
	revision, err := w.Store.Revision(ctx, run.ID, run.Revision)
	if err != nil {
		return 0, attached, err
	}
	job, err := w.Store.Job(ctx, w.job.ID)
	return revision.Config.InactivityDurationOrDefault(), job.AttachedAt.Time(), err
}
