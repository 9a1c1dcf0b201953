package job

import (
	"bytes"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/store"
)

const (
	// flushAfter lets a burst of lines share one write.
	flushAfter = 100 * time.Millisecond
	// maxChunk is how much a noisy job's log gathers for one write. Under a low limit it is less, since a log is cut between chunks.
	maxChunk, chunksInLimit = 1 << 20, 32
)

// logWriter stores a job's output in batches, with its secrets masked. A mask is as long as what it hides
// and a possible beginning of a secret is held back, so a stored log can be resumed at its length.
type logWriter struct {
	secrets   []string
	chunkSize int
	// store must not keep the chunk's data.
	store func(store.LogChunk) error

	mu sync.Mutex
	// offset is where pending begins, and ticked where it did after the last tick.
	offset, ticked int64
	pending        []byte
	timer          *time.Timer
	closed         bool
	failure        error
}

func newLogWriter(offset, limit int64, secrets []string, store func(store.LogChunk) error) *logWriter {
	return &logWriter{offset: offset, chunkSize: int(min(limit/chunksInLimit, maxChunk)), secrets: secrets, store: store}
}

func (l *logWriter) write(data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, data...)
	if len(l.pending) >= l.chunkSize {
		l.flush(false)
	}
	if l.timer == nil {
		l.timer = time.AfterFunc(flushAfter, l.tick)
	}
	return l.failure
}

// tick goes on for as long as there is output. A job that has gone quiet keeps no large buffer.
func (l *logWriter) tick() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if l.flush(false); l.offset > l.ticked {
		l.ticked = l.offset
		l.timer.Reset(flushAfter)
	} else {
		l.timer, l.pending = nil, bytes.Clone(l.pending)
	}
}

// close stores the rest. Unless the log is complete, what may begin a secret is left for the next watch.
func (l *logWriter) close(complete bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.flush(complete)
	return l.failure
}

func (l *logWriter) flush(complete bool) {
	size := len(l.pending)
	if !complete {
		size = safeLength(l.pending, l.secrets)
	}
	if size == 0 || l.failure != nil {
		return
	}
	l.failure = l.store(store.LogChunk{Offset: l.offset, Data: mask(l.pending[:size], l.secrets)})
	l.offset += int64(size)
	l.pending = append(l.pending[:0], l.pending[size:]...)
}

// mask overwrites every byte of every occurrence of a secret, overlapping ones included.
func mask(data []byte, secrets []string) []byte {
	if len(secrets) == 0 {
		return data
	}
	masked := bytes.Clone(data)
	for _, secret := range secrets {
		for from := 0; ; from++ {
			found := bytes.Index(data[from:], []byte(secret))
			if found < 0 {
				break
			}
			from += found
			copy(masked[from:], bytes.Repeat([]byte{'*'}, len(secret)))
		}
	}
	return masked
}

// safeLength is the longest beginning of data whose end falls inside no secret, whole or begun.
func safeLength(data []byte, secrets []string) int {
	for cut := len(data); ; {
		earlier := cut
		for _, secret := range secrets {
			for start := max(cut-len(secret)+1, 0); start < earlier; start++ {
				if seen := data[start:min(start+len(secret), len(data))]; string(seen) == secret[:len(seen)] {
					earlier = start
				}
			}
		}
		if earlier == cut {
			return cut
		}
		cut = earlier
	}
}
