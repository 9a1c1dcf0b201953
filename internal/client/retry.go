package client

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/sleep"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 3 * time.Second
	// retryWindow is how long a request is repeated while the server is away.
	retryWindow = 30 * time.Second
)

// backoff is the next pause between tries.
type backoff time.Duration

func (b *backoff) wait(ctx context.Context) {
	pause := max(time.Duration(*b), firstPause)
	*b = backoff(min(2*pause, longestPause))
	_ = sleep.For(ctx, pause) // the next try fails if ctx has ended
}

// retryTransient repeats a request that is safe to repeat, for as long as a restart of berthd takes.
func retryTransient(ctx context.Context, try func() error) error {
	var pause backoff
	for deadline := time.Now().Add(retryWindow); ; pause.wait(ctx) {
		if err := try(); !Transient(err) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}
