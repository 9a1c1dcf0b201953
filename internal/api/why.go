package api

import "time"

// WhyCode sorts the reasons for which a run waits. Clients should expect new ones. Histories hold it.
type WhyCode string

// The codes that do not come from the planner, which adds never_fits, fragmented, busy, reserved, quota, no_offers and others.
const (
	WhyBackoff    WhyCode = "backoff"
	WhyHook       WhyCode = "hook"
	WhyScheduled  WhyCode = "scheduled"
	WhySubmitted  WhyCode = "submitted"
	WhyStuck      WhyCode = "stuck"
	WhyNotWaiting WhyCode = "not_waiting"
	// These three stand in place of no_offers while a backend's offers are unknown.
	WhyThrottled      WhyCode = "throttled"
	WhyBackendFailed  WhyCode = "backend_failed"
	WhyBackendRefused WhyCode = "backend_refused"
)

// Why explains what a run is waiting for.
type Why struct {
	Code    WhyCode `json:"code"`
	Message string  `json:"message"`
	// Position counts from 1, and is 0 outside the queue.
	Position       int          `json:"position"`
	BlockingRuns   []string     `json:"blocking_runs"`
	Hosts          []HostReason `json:"hosts"`
	EstimatedStart *time.Time   `json:"estimated_start,omitempty"`
	// RentPrice is what starting now on rented machines would cost, in dollars an hour.
	RentPrice *float64 `json:"rent_price,omitempty"`
}

// HostReason says why one host was passed over.
type HostReason struct {
	Instance string `json:"instance"`
	Reason   string `json:"reason"`
}

// Queue is a page of a project's waiting runs, in the order in which they are served.
type Queue struct {
	Items []QueueEntry `json:"items"`
	Total int          `json:"total"`
	Holds []Hold       `json:"holds"`
}

// QueueEntry is one waiting replica of a run.
type QueueEntry struct {
	Position    int       `json:"position"`
	RunID       string    `json:"run_id"`
	Name        string    `json:"name"`
	Replica     int       `json:"replica"`
	User        string    `json:"user"`
	Priority    int       `json:"priority"`
	SubmittedAt time.Time `json:"submitted_at"`
	Code        WhyCode   `json:"code"`
	Message     string    `json:"message"`
}

// Hold is a host that is being kept for a waiting run.
type Hold struct {
	Instance string `json:"instance"`
	RunID    string `json:"run_id"`
	Run      string `json:"run"`
}
