package job

import (
	"sync"
	"time"

	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/store"
)

// handOffs times the gap between two jobs on one block, where this process saw both.
type handOffs struct {
	mu    sync.Mutex
	freed map[block]time.Time
}

type block struct {
	instance string
	number   int
}

// maxFreed bounds what is remembered of machines that have gone.
const maxFreed = 10_000

func (h *handOffs) ended(job store.Job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.freed == nil || len(h.freed) > maxFreed {
		h.freed = map[block]time.Time{}
	}
	for _, number := range job.Blocks.V {
		h.freed[block{job.InstanceID, number}] = time.Now()
	}
}

// started counts only a first attempt that was already waiting when its last block was freed.
func (h *handOffs) started(job store.Job, submitted time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var last time.Time
	for _, number := range job.Blocks.V {
		if at := h.freed[block{job.InstanceID, number}]; at.After(last) {
			last = at
		}
		delete(h.freed, block{job.InstanceID, number})
	}
	if job.Attempt == 1 && last.After(submitted) {
		metrics.ObserveHandOff(time.Since(last))
	}
}
