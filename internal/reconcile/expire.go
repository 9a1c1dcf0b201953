package reconcile

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/store"
)

// unusedGrace is how long an upload or a log's file that nothing refers to is kept.
const unusedGrace = 24 * time.Hour

func (r *Reconciler) expire(ctx context.Context) error {
	if r.Retention > 0 {
		before := store.At(time.Now().Add(-r.Retention))
		for {
			expired, err := r.Store.ExpireRuns(ctx, before, 500)
			if err != nil {
				return err
			}
			if expired == 0 {
				break
			}
		}
		if err := r.Store.ExpireHistory(ctx, before); err != nil {
			return err
		}
	}
	unusedSince := store.At(time.Now().Add(-unusedGrace))
	if err := r.Store.PruneLogFiles(ctx, unusedSince); err != nil {
		return err
	}
	inUse, err := r.Store.UploadsInUse(ctx)
	if err != nil {
		return err
	}
	return r.Store.PruneUploads(ctx, unusedSince, inUse)
}
