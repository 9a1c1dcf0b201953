package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestALeaseEndsOneWait(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		lease := y.submit(1, "a", "b")
		lease.Request.Queued = time.Now().Add(-time.Hour)
		y.settle(lease, true)
		for _, at := range []struct{ attempt, rank int }{{1, 1}, {1, 0}, {1, 0}, {2, 0}} {
			job := jobUnder(lease)
			job.ID, job.Attempt, job.Rank = string(rune('a'+2*at.attempt+at.rank)), at.attempt, at.rank
			job.Tagged.V.Tags = map[string]string{"team": "red"}
			_, err := y.BeginJob(t.Context(), storetest.Project, job, nil)
			require.NoError(t, err)
		}
		waits, err := y.ListWaits(t.Context(), store.Window{Project: storetest.Project, To: store.Now() + 1})
		require.NoError(t, err)
		require.Len(t, waits, 1)
		require.InDelta(t, 3600, waits[0].Seconds, 60)
		require.Equal(t, "red", waits[0].Tagged.V.Tags["team"])
	})
}
