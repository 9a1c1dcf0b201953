package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestAStartIsRecordedOnceAndForgottenWhenOld(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		now := time.Now().UTC().Truncate(time.Second)
		first := offers.Start{Place: "vastai/7", Image: "train", Outcome: offers.Failed, Took: 90 * time.Second, EndedAt: now}
		old, repeat := first, first
		old.EndedAt, repeat.Outcome = now.Add(-offers.StartsKeptFor-time.Hour), offers.Abandoned
		require.NoError(t, s.RecordStart(t.Context(), "old", old))
		require.NoError(t, s.RecordStart(t.Context(), "new", first))
		require.NoError(t, s.RecordStart(t.Context(), "new", repeat))
		starts, err := s.Starts(t.Context(), time.Unix(1, 0))
		require.NoError(t, err)
		require.Equal(t, []offers.Start{first}, starts)
	})
}
