package placement

import (
	"math"
	"time"
)

// Forever is a duration that never runs out.
const Forever = time.Duration(math.MaxInt64)

// Never is a moment that does not come, or that nobody can foresee.
const Never = int64(math.MaxInt64)

// After adds a duration to a time in Unix microseconds, which is how a pass keeps time.
func After(moment int64, d time.Duration) int64 {
	if d == Forever {
		return Never
	}
	return moment + d.Microseconds()
}

// TimeOf turns Unix microseconds into a time, which is zero for never.
func TimeOf(moment int64) time.Time {
	if moment == Never {
		return time.Time{}
	}
	return time.UnixMicro(moment).UTC()
}
