package api

import "time"

// WhyCode sorts the reasons for which a run waits. Clients should expect new ones. Histories hold it.
type WhyCode string

// The codes that do not come from the planner, which adds never_fits, fragmented, busy, reserved, quota, no_offers and others.
const (
	WhyAttaching  WhyCode = "attaching"
	WhyBackoff    WhyCode = "backoff"
	WhyCollecting WhyCode = "collecting"
	WhyDependency WhyCode = "dependency"
	WhyHeld       WhyCode = "held"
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
	// Borrowing is set for a run that is not waiting, and has GPUs beyond a quota.
	Borrowing bool `json:"borrowing,omitempty"`
}

// HostReason says why one host was passed over.
type HostReason struct {
	Instance string `json:"instance"`
	Reason   string `json:"reason"`
}
