// Package sleep waits without outlasting a context.
package sleep

import (
	"context"
	"time"
)

// For waits for a while, or returns the cause of the context's end.
func For(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return context.Cause(ctx)
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
