package store_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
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
