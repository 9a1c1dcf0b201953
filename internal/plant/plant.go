// Package plant holds the dependencies of one berthd process, for its activities and its control plane alike. It has no rules.
package plant

import (
	"time"

	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
)

// Plant is the database, the blob store, Temporal, the hosts and the clouds, with the server's settings for them.
type Plant struct {
	Store     *store.Store
	Artifacts *artifact.Store
	Workflows *signals.Client
	Hosts     *host.Pool
	Market    *cloud.Market

	// LocalDir holds the state of the local fleet's host.
	LocalDir string
	Images   launch.Images
	// LogLimit is the most bytes of one job's log that are kept.
	LogLimit int64
	// LostAfter is how long a host may be unreachable before its jobs count as lost.
	LostAfter time.Duration
	// HealthInterval is the pause between two checks of a host.
	HealthInterval time.Duration
}

// The defaults of a Plant's settings.
const (
	DefaultLogLimit       = 128 << 20
	DefaultLostAfter      = 2 * time.Minute
	DefaultHealthInterval = time.Minute
)
