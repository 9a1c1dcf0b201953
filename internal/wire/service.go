package wire

import "time"

// The activities of a service.
const (
	// WatchLoad returns once the load has called for another number of replicas for long enough. Until then it adds nothing to the history.
	WatchLoad Activity[LoadWatch, Rescale] = "WatchLoad"
	// DrainJob takes a job out of traffic, and returns when no web process has a request on it.
	DrainJob Activity[DrainOrder, None] = "DrainJob"
)

// Unhealthy is what RunJob reaches for a job that has failed a probe for its restart_after. The job is still running.
const Unhealthy Milestone = "unhealthy"

// LoadWatch is the input of WatchLoad.
type LoadWatch struct {
	RevisionRef
	// Replicas is how many are wanted now.
	Replicas int   `json:"replicas"`
	Trend    Trend `json:"trend,omitzero"`
}

// Rescale is a new number of replicas.
type Rescale struct {
	Replicas int    `json:"replicas"`
	Reason   string `json:"reason"`
	// Trend is for the next watch, so that a load which falls in steps does not begin its delay again at each.
	Trend Trend `json:"trend,omitzero"`
}

// Trend says since when a load has called for at least, or at most, each number of replicas.
type Trend struct {
	// AtLeast ascends and AtMost descends, both from the oldest.
	AtLeast []Level `json:"at_least,omitempty"`
	AtMost  []Level `json:"at_most,omitempty"`
	// Seen is the time of the last reading.
	Seen time.Time `json:"seen,omitzero"`
}

// Level is one step of a Trend.
type Level struct {
	Replicas int       `json:"replicas"`
	Since    time.Time `json:"since"`
}

// DrainOrder is the input of DrainJob.
type DrainOrder struct {
	JobRef
	// Until is when to give up waiting.
	Until time.Time `json:"until"`
	// Retired says that the service goes on without the job. Only then are WebSockets waited for, which seldom end by themselves.
	Retired bool `json:"retired,omitempty"`
}
