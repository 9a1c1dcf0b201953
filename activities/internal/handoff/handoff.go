// Package handoff keeps other writes out of a hand-off: the steps from one job's end to the next one's start.
package handoff

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/sleep"
)

// DelayResult holds back an activity's result until the hand-off that it set going is over. Temporal would
// otherwise record the result, which nobody is waiting for, in between the steps of the hand-off.
func DelayResult(ctx context.Context) { _ = sleep.For(ctx, 50*time.Millisecond) }
