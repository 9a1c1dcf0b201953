package reconcile

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

// idle is a Temporal whose workflows start, and do nothing.
type idle struct{ client.Client }

func (idle) ExecuteWorkflow(context.Context, client.StartWorkflowOptions, any, ...any) (client.WorkflowRun, error) {
	return nil, nil
}

// The volume may have been used every day since the backup was made.
func TestAVolumeIsNotCleanedUpStraightAfterARestore(t *testing.T) {
	for keep, grace := range map[time.Duration]time.Duration{24 * time.Hour: time.Hour, 10 * time.Minute: 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			ctx, db := t.Context(), storetest.SQLite(t).Open(t)
			require.NoError(t, db.CreateVolume(ctx, store.Volume{ID: "0123456789", Project: storetest.Project, Name: "data", ProviderName: "berth-data"}))
			_, err := db.EditVolume(ctx, "0123456789", func(v *store.Volume, _ []store.VolumeUser) (string, error) {
				v.Status, v.ProviderID, v.Config.V.AutoCleanupDuration = api.VolumeActive, "vol-1", spec.Duration(keep)
				return "", nil
			})
			require.NoError(t, err)
			time.Sleep(48 * time.Hour)

			r := &Reconciler{Plant: &plant.Plant{Store: db, Workflows: &signals.Client{Temporal: idle{}}}, began: time.Now()}
			statusAfter := func(pause time.Duration) api.VolumeStatus {
				time.Sleep(pause)
				require.NoError(t, r.auditVolumes(ctx))
				v, err := db.Volume(ctx, "0123456789")
				require.NoError(t, err)
				return v.Status
			}
			require.Equal(t, api.VolumeActive, statusAfter(grace-time.Second))
			require.Equal(t, api.VolumeDeleting, statusAfter(time.Second))
		})
	}
}
