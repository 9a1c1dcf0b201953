package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/sleep"
)

const (
	gcPercent = 400
	// savingGCPercent applies during a large save. SSH allocates every packet anew, so the heap would soon be at its greatest.
	savingGCPercent = 150
	// memoryFloor leaves room under 1 GB for the binary and SQLite, which Go does not count.
	memoryFloor = 640 << 20
)

// tuneGC trades memory for throughput while the heap is small. The limit follows a heap that
// outgrows it, where a fixed one would have the collector run without pause. GOGC and GOMEMLIMIT win.
func tuneGC(ctx context.Context) {
	setGCPercent(gcPercent)
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for {
		metrics.Read(samples)
		needed := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
		debug.SetMemoryLimit(max(memoryFloor, 2*needed))
		if sleep.For(ctx, 5*time.Second) != nil {
			return
		}
	}
}

func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// largeSaves keeps savingGCPercent in force while there is one.
type largeSaves struct {
	mu    sync.Mutex
	count int
}

func (l *largeSaves) begin() (done func()) {
	l.add(1)
	return func() { l.add(-1) }
}

func (l *largeSaves) add(change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count += change; l.count > 0 {
		setGCPercent(savingGCPercent)
	} else {
		setGCPercent(gcPercent)
	}
}
