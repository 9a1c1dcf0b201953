package store

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// Topic names something that changes.
type Topic string

// RunsTopic covers the status of every run and job of a project.
func RunsTopic(project string) Topic { return Topic("runs/" + project) }

// RunTopic covers one run with its jobs, events and usage.
func RunTopic(runID string) Topic { return Topic("run/" + runID) }

// FleetsTopic covers a project's fleets and instances.
func FleetsTopic(project string) Topic { return Topic("fleets/" + project) }

// LogTopic covers one job's output.
func LogTopic(jobID string) Topic { return Topic("log/" + jobID) }

// Subscribe returns a channel that is ready after any of the topics has changed, in any process.
// Changes coalesce. Subscribe before reading, and call cancel when done.
func (s *Store) Subscribe(topics ...Topic) (changed <-chan struct{}, cancel func()) {
	h, subscriber := s.changes, make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range topics {
		if h.subscribers[topic] == nil {
			h.subscribers[topic] = map[chan struct{}]bool{}
		}
		h.subscribers[topic][subscriber] = true
	}
	return subscriber, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, topic := range topics {
			delete(h.subscribers[topic], subscriber)
			if len(h.subscribers[topic]) == 0 {
				delete(h.subscribers, topic)
			}
		}
	}
}

const (
	notifyChannel = "berth_changes"
	// notifyPause comes before notifications that failed are sent again.
	notifyPause = time.Second
)

// hub passes changes to subscribers, and through PostgreSQL to other processes.
type hub struct {
	mu          sync.Mutex
	subscribers map[Topic]map[chan struct{}]bool
	// unsent holds what other processes have yet to hear of; it is nil on SQLite.
	unsent   map[Topic]bool
	send     chan struct{}
	closed   chan struct{}
	listener *pq.Listener
}

func newHub() *hub {
	return &hub{subscribers: map[Topic]map[chan struct{}]bool{}, send: make(chan struct{}, 1), closed: make(chan struct{})}
}

// wake never blocks: a channel that is ready already stays so.
func wake(ready chan struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}

func (h *hub) publish(topics []Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range topics {
		for subscriber := range h.subscribers[topic] {
			wake(subscriber)
		}
		if h.unsent != nil {
			h.unsent[topic] = true
			wake(h.send)
		}
	}
}

// relay sends notifications after commits and not within them, where NOTIFY's global lock would serialise writers.
func (h *hub) relay(address string, db *sqlx.DB) error {
	h.unsent = map[Topic]bool{}
	h.listener = pq.NewListener(address, 100*time.Millisecond, 2*time.Second, nil)
	if err := h.listener.Listen(notifyChannel); err != nil {
		return fmt.Errorf("listen for changes: %w", err)
	}
	go h.receive()
	go func() {
		for {
			select {
			case <-h.closed:
				return
			case <-h.send:
				h.notify(db)
				time.Sleep(10 * time.Millisecond) // lets a burst share one statement
			}
		}
	}()
	return nil
}

func (h *hub) notify(db *sqlx.DB) {
	h.mu.Lock()
	topics := make([]string, 0, len(h.unsent))
	for topic := range h.unsent {
		topics = append(topics, string(topic))
	}
	clear(h.unsent)
	h.mu.Unlock()
	if _, err := db.Exec(`SELECT pg_notify($1, topic) FROM unnest($2::text[]) AS topic`, notifyChannel, pq.Array(topics)); err != nil {
		slog.Warn("other processes have not been told of a change yet", "error", err)
		time.Sleep(notifyPause)
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, topic := range topics {
			h.unsent[Topic(topic)] = true
		}
		wake(h.send)
	}
}

func (h *hub) receive() {
	for notice := range h.listener.Notify {
		h.mu.Lock()
		if notice != nil {
			for subscriber := range h.subscribers[Topic(notice.Extra)] {
				wake(subscriber)
			}
		} else { // reconnected, so anything may have changed
			for _, subscribers := range h.subscribers {
				for subscriber := range subscribers {
					wake(subscriber)
				}
			}
		}
		h.mu.Unlock()
	}
}

func (h *hub) close() error {
	if h.listener == nil {
		return nil
	}
	close(h.closed)
	return h.listener.Close()
}
