// Package plant gathers what one berthd process works with, for its activities and its control plane alike.
package plant

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/courier"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
)

// Plant is the database, Temporal, the hosts and the clouds, with the server's settings for them.
type Plant struct {
	Store   *store.Store
	Courier *courier.Courier
	Hosts   *host.Pool
	Market  *cloud.Market

	// LocalDir holds the state of the local fleet's host.
	LocalDir string
	Images   Images
	// LogLimit is the most bytes of one job's log that are kept.
	LogLimit int64
	// LostAfter is how long a host may be unreachable before its jobs count as lost.
	LostAfter time.Duration
}

// The defaults of a Plant's settings.
const (
	DefaultLogLimit  = 128 << 20
	DefaultLostAfter = 2 * time.Minute
)

// Pause waits for a while, or returns the cause of the context's end.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// GiveWay delays an activity's result until the hand-off that it set going is over. Temporal would
// otherwise record the result, which nobody is waiting for, in between the steps of the hand-off.
func GiveWay(ctx context.Context) { _ = Pause(ctx, 50*time.Millisecond) }
