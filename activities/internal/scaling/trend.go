package scaling

import (
	"time"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// maxGap is the longest time without a reading over which a load counts as having lasted.
const maxGap = 30 * time.Second

// follow adds a reading to a trend, and returns how many replicas the service should have in place of current.
func follow(trend *wire.Trend, config *spec.Run, current int, load float64, now time.Time) int {
	if now.Sub(trend.Seen) > maxGap {
		*trend = wire.Trend{}
	}
	rules := config.Scaling
	reading := wire.Level{Replicas: min(max(rules.ReplicasFor(load), config.ReplicaCount()), config.MaxReplicas()), Since: now}
	trend.Seen = now
	trend.AtLeast = extend(trend.AtLeast, reading, func(l wire.Level) bool { return l.Replicas >= reading.Replicas })
	trend.AtMost = extend(trend.AtMost, reading, func(l wire.Level) bool { return l.Replicas <= reading.Replicas })

	wanted := current
	for _, level := range trend.AtLeast {
		if now.Sub(level.Since) >= rules.ScaleUpDelayOrDefault().Std() {
			wanted = max(wanted, level.Replicas)
		}
	}
	for _, level := range trend.AtMost {
		if now.Sub(level.Since) >= rules.ScaleDownDelayOrDefault().Std() {
			wanted = min(wanted, level.Replicas)
		}
	}
	return max(wanted, min(reading.Replicas, 1)) // the first replica waits for no delay
}

// extend replaces the last levels, which the reading has reached or gone back from. It has lasted as long as the oldest of them.
func extend(levels []wire.Level, reading wire.Level, replaces func(wire.Level) bool) []wire.Level {
	for len(levels) > 0 && replaces(levels[len(levels)-1]) {
		levels, reading.Since = levels[:len(levels)-1], levels[len(levels)-1].Since
	}
	return append(levels, reading)
}
