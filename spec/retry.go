package spec

import "slices"

// Retry says which events a run survives. A nil *Retry means none. Histories hold it.
type Retry struct {
	// OnEvents is never empty.
	OnEvents []RetryEvent `json:"on_events"`
	// Duration bounds the wait for the next start. It is always set, and may be Off.
	Duration Duration `json:"duration"`
	// MaxAttempts bounds the attempts that end in an error or at the time limit. 0 is unlimited.
	MaxAttempts int `json:"max_attempts,omitempty"`
}

// RetryEvent is a reason to try a run again. Histories hold it.
type RetryEvent string

// The values of retry.on_events.
const (
	RetryNoCapacity   RetryEvent = "no-capacity"
	RetryInterruption RetryEvent = "interruption"
	RetryError        RetryEvent = "error"
	// RetryTimeLimit is the end of max_duration. Only on_events can name it.
	RetryTimeLimit RetryEvent = "time-limit"
)

// Has reports whether the event is retried. It may be called on nil.
func (r *Retry) Has(event RetryEvent) bool { return r != nil && slices.Contains(r.OnEvents, event) }
