package prefetch

import (
	"maps"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// turns keeps this process to one pull on each host, and from asking a host about one image again and again.
type turns struct {
	mu   sync.Mutex
	busy map[string]bool
	// pausedUntil is by host and image. Its keys have no run.
	pausedUntil map[placement.LikelyHost]time.Time
}

// begin reports whether it is an image's turn on its host. If so, done must be told how long to leave that pair alone.
func (t *turns) begin(likely placement.LikelyHost, now time.Time) (done func(pause time.Duration), turn bool) {
	likely.Run = ""
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.busy[likely.Host] || now.Before(t.pausedUntil[likely]) {
		return nil, false
	}
	if t.busy == nil {
		t.busy, t.pausedUntil = map[string]bool{}, map[placement.LikelyHost]time.Time{}
	}
	maps.DeleteFunc(t.pausedUntil, func(_ placement.LikelyHost, until time.Time) bool { return !now.Before(until) })
	t.busy[likely.Host] = true
	return func(pause time.Duration) {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.busy, likely.Host)
		t.pausedUntil[likely] = time.Now().Add(pause)
	}, true
}
