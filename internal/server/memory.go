package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	gcPercent = 400
	// memoryFloor leaves room under 1 GB for the binary and SQLite, which Go does not count.
	memoryFloor = 640 << 20
)

// tuneGC trades memory for throughput while the heap is small. The limit follows a heap that
// outgrows it, where a fixed one would have the collector run without pause. GOGC and GOMEMLIMIT win.
func tuneGC(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for {
		metrics.Read(samples)
		needed := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
		debug.SetMemoryLimit(max(memoryFloor, 2*needed))
		select {
		case <-ctx.Done():
			return
		case <-time.After(5 * time.Second):
		}
	}
}
