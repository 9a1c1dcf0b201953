package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestRetentionDeletesMoreRowsThanOneBatchHas(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		const rows, cutoff = 2500, 10_000
		db, raw := database.Open(t), database.SQL(t)
		database.Seed(t, storetest.Rows{
			Instances: []store.Instance{{ID: "lab-0", Fleet: "lab"}},
			Runs:      []store.Run{{ID: "active", Status: api.RunRunning}, {ID: "ended", Status: api.RunDone, FinishedAt: 1}},
			Jobs: []store.Job{
				{ID: "active", RunID: "active", InstanceID: "lab-0", FinishedAt: 1}, {ID: "ended", RunID: "ended", InstanceID: "lab-0", FinishedAt: 1},
			},
		})
		for _, insert := range []string{
			`INSERT INTO events (project, run_id, happened_at, message) SELECT 'main', id, i, '' FROM n, jobs`,
			`INSERT INTO usage_samples SELECT id, i, 0, 0, '' FROM n, jobs`,
			`INSERT INTO log_chunks SELECT id, i, i, '', 0 FROM n, jobs`,
		} {
			_, err := raw.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500) ` + insert)
			require.NoError(t, err)
		}
		requireRows := func(want int) {
			t.Helper()
			for _, table := range []string{"events", "usage_samples", "log_chunks"} {
				var count int
				require.NoError(t, raw.Get(&count, `SELECT COUNT(*) FROM `+table))
				require.Equal(t, want, count, table)
			}
		}

		require.Error(t, db.DeleteRun(t.Context(), "active"))
		requireRows(2 * rows)
		require.NoError(t, db.DeleteRun(t.Context(), "ended"))
		requireRows(rows)
		require.NoError(t, db.ExpireHistory(t.Context(), cutoff))
		requireRows(0)
	})
}
