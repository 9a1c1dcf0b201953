// Package notify delivers the messages that the store has queued for a project's notifications, each at least once.
package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/store"
)

const (
	requestTimeout = 10 * time.Second
	// claimFor is how long a notification waits for a process that died while it was sending.
	claimFor = 3 * requestTimeout
	// A message that fails waits for firstBackoff, which doubles up to lastBackoff.
	firstBackoff = 5 * time.Second
	lastBackoff  = 5 * time.Minute
	// After a failure a notification is left alone for a time between these, as its Retry-After asks. The first
	// bounds the requests to a dead address, however many messages wait for it.
	shortestQuiet = time.Second
	longestQuiet  = time.Hour
	giveUpAfter   = 24 * time.Hour
	// lookEvery finds the messages of a process that died before it could tell the others of them.
	lookEvery = time.Minute
)

// Sender sends one message at a time to each notification, and to all notifications side by side.
type Sender struct {
	Store *store.Store
	// ConsoleURL is where links lead. Without it messages have none.
	ConsoleURL string
	// Transport is nil for the default.
	Transport http.RoundTripper
}

// Run delivers messages until the context ends. Several processes may run it at once.
func (s *Sender) Run(ctx context.Context) {
	changed, unsubscribe := s.Store.Subscribe(store.DeliveriesTopic)
	defer unsubscribe()
	var sending sync.WaitGroup
	defer sending.Wait()
	for ctx.Err() == nil {
		pause, err := s.sendDue(ctx, &sending)
		if err != nil && ctx.Err() == nil {
			slog.Warn("notifications could not be read, and are tried again", "error", err)
			pause = min(pause, firstBackoff)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(pause):
		}
	}
}

// sendDue starts the deliveries that are due, and returns how long it is until the next look.
func (s *Sender) sendDue(ctx context.Context, sending *sync.WaitGroup) (time.Duration, error) {
	backlogs, errs := s.Store.Backlogs(ctx)
	pause := lookEvery
	for _, backlog := range backlogs {
		if wait := time.Until(backlog.DueAt.Time()); wait > 0 {
			pause = min(pause, wait)
			continue
		}
		pause = min(pause, claimFor)
		delivery, claimed, err := s.Store.ClaimDelivery(ctx, backlog, time.Now().Add(claimFor))
		errs = errors.Join(errs, err)
		if claimed {
			// A shutdown waits for the reply: a message that was cut off would be sent again.
			sending.Go(func() { s.deliver(context.WithoutCancel(ctx), delivery) })
		}
	}
	return pause, errs
}

func (s *Sender) deliver(ctx context.Context, d store.Delivery) {
	ctx, cancel := context.WithTimeout(ctx, claimFor)
	defer cancel()
	log := slog.With("project", d.Message.V.Project, "notification", d.Notification)
	counters := metrics.Notification(d.Message.V.Project, d.Notification)

	retryAfter, failure := s.post(ctx, d)
	if failure == nil {
		if err := s.Store.Delivered(ctx, d); err != nil {
			log.Warn("a message's delivery was not recorded, so it is sent again", "error", err)
		}
		counters.Delivered.Inc()
		return
	}
	givenUp, err := s.Store.DeliveryFailed(ctx, d, store.Setback{
		Backoff:  backoff(d.Failures),
		Quiet:    min(max(retryAfter, shortestQuiet), longestQuiet),
		Patience: giveUpAfter,
		Event:    fmt.Sprintf("Gave up notifying %s after %.0f hours: %v", d.Notification, giveUpAfter.Hours(), failure),
	})
	counters.Failed.Inc()
	switch {
	case err != nil:
		log.Warn("a message's failure was not recorded", "cause", failure, "error", err)
	case givenUp > 0:
		counters.GivenUp.Add(float64(givenUp))
		log.Error("messages were given up", "count", givenUp, "cause", failure)
	case d.Failures == 0:
		log.Warn("a message was not delivered, and is tried again", "id", d.Message.V.ID, "cause", failure)
	}
}

func backoff(earlierFailures int) time.Duration {
	return min(firstBackoff<<min(earlierFailures, 16), lastBackoff) // the shift must not overflow
}
