package job

import (
	"context"
	"errors"
	"sync"
)

var errTakenOver = errors.New("a later activity watches the job")

// watchers keeps this process to one watch of each job. An activity that its workflow has left behind
// would otherwise hold its session on the host until its next heartbeat, which in a large run takes minutes.
type watchers struct {
	mu    sync.Mutex
	byJob map[string]*context.CancelCauseFunc
}

// takeOver ends any earlier watch of a job. If that was the one that its workflow waits for, Temporal repeats it.
func (w *watchers) takeOver(ctx context.Context, jobID string) (watching context.Context, leave func()) {
	watching, end := context.WithCancelCause(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	if earlier := w.byJob[jobID]; earlier != nil {
		(*earlier)(errTakenOver)
	}
	if w.byJob == nil {
		w.byJob = map[string]*context.CancelCauseFunc{}
	}
	w.byJob[jobID] = &end
	return watching, func() {
		end(nil)
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.byJob[jobID] == &end {
			delete(w.byJob, jobID)
		}
	}
}
