package job

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALaterWatchEndsOnlyTheEarlierOneOfItsJob(t *testing.T) {
	var all watchers
	other, leaveOther := all.takeOver(t.Context(), "other")
	first, leaveFirst := all.takeOver(t.Context(), "job")
	second, leaveSecond := all.takeOver(t.Context(), "job")
	require.ErrorIs(t, context.Cause(first), errTakenOver)
	leaveFirst()
	require.NoError(t, second.Err())

	_, leaveThird := all.takeOver(t.Context(), "job")
	require.ErrorIs(t, context.Cause(second), errTakenOver)
	require.NoError(t, other.Err())
	leaveSecond()
	leaveThird()
	leaveOther()
	require.Empty(t, all.byJob)
}
