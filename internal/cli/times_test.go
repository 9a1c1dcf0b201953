package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimesWithinAMessageAreLocal(t *testing.T) {
	now := time.Date(2030, 1, 2, 12, 0, 0, 0, time.FixedZone("JST", 9*3600))
	for message, want := range map[string]string{
		"Next trigger on 1 Jul 2030 at 23:17 UTC": "Next trigger on 2 Jul 2030 at 08:17 JST",
		"Exited. Next try at 03:00:05 UTC":        "Exited. Next try at 12:00:05 JST",
		"No time is 99:99:99 UTC":                 "No time is 99:99:99 UTC",
	} {
		require.Equal(t, want, localTimes(message, now))
	}
}
