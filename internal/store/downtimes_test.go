package store_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/schema"
)

func TestDowntimesFollowAnInstancesRow(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		database.Seed(t, storetest.Rows{Fleets: []store.Fleet{{Name: "lab"}}, Instances: []store.Instance{{ID: "lab-0", Fleet: "lab"}}})
		become := func(status api.InstanceStatus, drained bool, message string) (told []string) {
			_, err := s.EditInstance(t.Context(), "lab-0", func(i *store.Instance) (string, error) {
				i.Status, i.Drained, i.Message = status, drained, message
				return "", nil
			})
			require.NoError(t, err)
			downtimes, err := s.ListDowntimes(t.Context(), store.Window{Project: storetest.Project, From: 1, To: store.Now() + 1}, 10)
			require.NoError(t, err)
			for _, d := range downtimes {
				told = append(told, fmt.Sprintf("%s %q, ended: %t", d.Kind, d.Message, d.EndedAt != 0))
			}
			return told
		}
		require.Empty(t, become(api.InstanceReady, false, ""))
		become(api.InstanceUnreachable, false, "no answer")
		require.Equal(t, []string{`outage "no answer", ended: false`, `drained "", ended: false`}, become(api.InstanceUnreachable, true, "still none"))
		require.Equal(t, []string{`drained "", ended: false`, `outage "no answer", ended: true`}, become(api.InstanceReady, true, ""))
		require.Equal(t, []string{`drained "", ended: true`, `outage "no answer", ended: true`}, become(api.InstanceTerminated, true, ""))
	})
}

func TestDowntimesThatAreUnderWayAreFoundAtMigration(t *testing.T) {
	migration, err := schema.Migrations.ReadFile("migrations/0008_downtimes.sql")
	require.NoError(t, err)
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		database.Seed(t, storetest.Rows{Fleets: []store.Fleet{{Name: "lab"}}, Instances: []store.Instance{
			{ID: "open", Fleet: "lab"}, {ID: "drained", Fleet: "lab", Drained: true, CreatedAt: 1},
			{ID: "away", Fleet: "lab", Status: api.InstanceUnreachable, Message: "no answer", CreatedAt: 2},
		}})
		_, err := database.SQL(t).Exec(`INSERT INTO events (project, fleet, instance, happened_at, message) VALUES ('main', 'lab', 'drained', 7, 'Drained');` +
			string(migration[bytes.Index(migration, []byte("INSERT")):]))
		require.NoError(t, err)
		downtimes, err := s.ListDowntimes(t.Context(), store.Window{Project: storetest.Project}, 10)
		require.NoError(t, err)
		require.Equal(t, []store.Downtime{
			{InstanceID: "drained", Kind: api.DowntimeDrained, StartedAt: 7},
			{InstanceID: "away", Kind: api.DowntimeOutage, Message: "no answer", StartedAt: 2},
		}, downtimes)
	})
}
