package control

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestASubmissionWaitsForAnEarlierOneToArriveButNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		arriving, began := make(arrivals, maxArriving), time.Now()
		enter := func() (leave func()) {
			_, leave, err := arriving.enter(t.Context())
			require.NoError(t, err)
			t.Cleanup(leave)
			return leave
		}
		time.AfterFunc(10*time.Millisecond, enter())
		for range maxArriving - 1 {
			enter()
		}
		require.Zero(t, time.Since(began))
		enter()
		require.Equal(t, 10*time.Millisecond, time.Since(began))

		hasty, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, _, err := arriving.enter(hasty)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		enter()
		require.Equal(t, arrivalTimeout, time.Since(began))
	})
}

func TestAProjectMayHaveExactlyMaxWaitingRunsWait(t *testing.T) {
	database := storetest.SQLite(t)
	db := database.Open(t)
	stored := 0
	seed := func(count int) {
		runs := make([]store.Run, count)
		for i := range runs {
			runs[i].Name = "run-" + strconv.Itoa(stored+i)
		}
		database.Seed(t, storetest.Rows{Runs: runs})
		stored += count
	}
	seed(MaxWaiting - 5)
	var queued queueCounts
	require.NoError(t, queued.admit(t.Context(), db, storetest.Project))
	seed(1 + 2) // two more were admitted earlier, and are stored only now
	for range 2 {
		require.NoError(t, queued.admit(t.Context(), db, storetest.Project))
		seed(1)
	}
	err := queued.admit(t.Context(), db, storetest.Project)
	require.Equal(t, refusal.TooMany, refusal.KindOf(err))
	require.ErrorContains(t, err, "12000 runs waiting")
	require.NoError(t, queued.admit(t.Context(), db, "another"))
}
