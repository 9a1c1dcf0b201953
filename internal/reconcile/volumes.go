package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/store"
)

// cleanupGrace is the longest that a start puts off the clean-up of volumes. After a restore, SQL knows nothing of their use
// since the backup, so an admin needs time to keep them.
const cleanupGrace = time.Hour

// auditVolumes begins the clean-ups that are due, and starts the workflow of each volume that is not at rest.
func (r *Reconciler) auditVolumes(ctx context.Context) error {
	volumes, err := r.Store.AllVolumes(ctx)
	for _, volume := range volumes {
		err = errors.Join(err, r.auditVolume(ctx, volume))
	}
	return err
}

func (r *Reconciler) auditVolume(ctx context.Context, v store.Volume) error {
	due, err := r.Store.CleanupTime(ctx, v)
	graceOver := time.Since(r.began) >= min(cleanupGrace, v.Config.V.AutoCleanupDuration.Std())
	if now := store.Now(); err == nil && due != 0 && due <= now && graceOver {
		v, err = r.Store.CleanUpVolume(ctx, v.ID, now)
	}
	if err != nil || v.Attachment == "" && v.Status != api.VolumeCreating && v.Status != api.VolumeDeleting {
		return err
	}
	return r.Workflows.StartVolume(ctx, v)
}

// describeVolumes says beside each idle volume whether its provider still has it, and keeps every volume's size and price up to date.
func (r *Reconciler) describeVolumes(ctx context.Context) error {
	volumes, err := r.Store.AllVolumes(ctx)
	for _, v := range volumes {
		if v.Status == api.VolumeActive {
			err = errors.Join(err, r.describeVolume(ctx, v))
		}
	}
	return err
}

func (r *Reconciler) describeVolume(ctx context.Context, read store.Volume) error {
	config, message := read.Config.V, ""
	found, err := r.Market.Volume(ctx, cloud.VolumeRef{Project: read.Project, Backend: config.Backend, Ref: backend.Ref{ID: read.ProviderID, Region: config.Region}})
	switch {
	case cloud.Retryable(err):
		return err
	case err != nil:
		message = err.Error()
	case found.State != backend.VolumeReady:
		message = config.Backend + " reports it as " + string(found.State)
	}
	return r.Store.DescribeVolume(ctx, read.ID, message, found.SizeGB, found.Price)
}

// sweepVolumes deletes the recorded volumes that should be gone, and reports any other that bears the installation's name.
func (r *Reconciler) sweepVolumes(ctx context.Context) error {
	if used, err := r.Store.HasHadVolumes(ctx); !used { // an account that Berth has no volumes in need not allow listing them
		return err
	}
	found, err := r.Market.SweepVolumes(ctx, r.Store.Identity().ID, r.Store.VolumeJournal)
	registered, readErr := r.Store.AllVolumes(ctx)
	if readErr != nil {
		return errors.Join(err, readErr)
	}
	known := map[string]bool{}
	for _, v := range registered {
		known[v.ProviderID] = true
	}
	for _, stray := range found {
		switch v := stray.Volume; {
		case stray.Released:
			slog.Info("asked for a stray volume to be deleted", "backend", stray.Backend, "volume", v.ID, "error", stray.Err)
		case !known[v.ID]:
			message := fmt.Sprintf("Volume %s at %s is named %s but is not in Berth's records. It is billed until an admin deletes it there", v.ID, stray.Backend, v.Name)
			err = errors.Join(err, r.Store.ReportStrayVolume(ctx, stray.Project, message))
		}
	}
	return err
}
