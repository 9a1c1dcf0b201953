package job

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestJobsTakeTurnsAtStarting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newStarts(), time.Now()
		take := func() func() {
			done, err := s.await(t.Context())
			require.NoError(t, err)
			return done
		}
		first := take()
		for range maxStarts - 1 {
			take()
		}
		require.Zero(t, time.Since(began))

		time.AfterFunc(time.Second, func() { first(); first() })
		take()
		require.Equal(t, time.Second, time.Since(began), "a job that has started makes room for one other")

		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := s.await(impatient)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		take()
		require.Equal(t, longestTurn, time.Since(began), "slow starts hold nobody up for longer")
	})
}
