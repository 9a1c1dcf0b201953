package control

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestAHostStaysWhileAJobsFilesAreSavedFromIt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		ctx := t.Context()
		r.database.Seed(t, storetest.Rows{
			Fleets: []store.Fleet{{Name: "lab", Version: 1}}, Instances: []store.Instance{{ID: "lab-0", Fleet: "lab"}},
			Runs: []store.Run{{ID: "1", Name: "train"}},
			Jobs: []store.Job{{ID: "1-1", RunID: "1", InstanceID: "lab-0", FinishedAt: store.Now(), Uncollected: true}},
		})
		for _, numbers := range [][]int{nil, {0}} {
			r.refused(refusal.Conflict, "cannot remove lab-0 while the files of run train are being saved", r.DeleteFleet(ctx, MainProject, "lab", numbers))
		}
		unsettled, err := r.Store.UnsettledRuns(ctx)
		require.NoError(t, err)
		require.Len(t, unsettled, 1, "it waits to try again and has no lease, but a restart must resume its save")

		_, err = r.database.SQL(t).Exec(`UPDATE jobs SET uncollected = FALSE`)
		require.NoError(t, err)
		require.NoError(t, r.DeleteFleet(ctx, MainProject, "lab", nil))
	})
}
