package rest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth-run/berth/internal/sleep"
)

// ErrThrottled is in the error of a request that a rate limit stopped, whether the provider said so or Berth's own pacing did.
var ErrThrottled = errors.New("held back by the provider's rate limit")

// ErrGaveWay is in the error of a request that left a limit to those that matter more, as when its turn would have come after its Turn's deadline.
var ErrGaveWay = errors.New("its turn is too far off")

// Turn lets the caller of a backend see and bound its requests' wait for a rate limit.
type Turn struct {
	// Deadline, if set, fails a request at once if its turn would come later. Such a request uses up none of the limit.
	Deadline time.Time
	waiting  atomic.Int32
}

type turnKey struct{}

// WithTurn applies a Turn to the requests that are made with the returned context.
func WithTurn(ctx context.Context, turn *Turn) context.Context {
	return context.WithValue(ctx, turnKey{}, turn)
}

// Waiting reports whether a request is being held back now.
func (t *Turn) Waiting() bool { return t.waiting.Load() > 0 }

func (c *Client) awaitTurn(ctx context.Context, limits []*rate.Limiter) error {
	c.mu.Lock()
	quiet := time.Until(c.quietUntil)
	c.mu.Unlock()
	if quiet > maxThrottleWait {
		return errors.New("it asked for no requests for " + quiet.Round(time.Second).String())
	}
	if turn, ok := ctx.Value(turnKey{}).(*Turn); ok {
		wait := max(quiet, nextTurn(limits))
		if !turn.Deadline.IsZero() && wait > 0 && time.Until(turn.Deadline) < wait {
			return fmt.Errorf("%w (%s)", ErrGaveWay, wait.Round(time.Second))
		}
		turn.waiting.Add(1)
		defer turn.waiting.Add(-1)
	}
	if err := sleep.For(ctx, quiet); err != nil {
		return err
	}
	for _, limit := range limits {
		if err := limit.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// nextTurn is how long a request would wait for the slowest of its limits.
func nextTurn(limits []*rate.Limiter) (wait time.Duration) {
	for _, limit := range limits {
		wait = max(wait, time.Duration((1-limit.Tokens())/float64(limit.Limit())*float64(time.Second)))
	}
	return wait
}
