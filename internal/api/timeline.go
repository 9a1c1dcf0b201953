package api

import "time"

// Timeline shows which run held which blocks between two times.
type Timeline struct {
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
	Lanes []Lane    `json:"lanes"`
	// Truncated is set when the oldest spans or downtimes were left out.
	Truncated bool `json:"truncated"`
}

// Lane is one instance's part of a timeline.
type Lane struct {
	Fleet    string `json:"fleet"`
	Instance string `json:"instance"`
	Blocks   int    `json:"blocks"`
	Spans    []Span `json:"spans"`
	// Downtimes are in order of start, as Spans are.
	Downtimes []Downtime `json:"downtimes"`
}

// DowntimeKind says why an instance took no new jobs. Clients should expect new ones.
type DowntimeKind string

// The kinds of downtime. In an outage the instance was unreachable or had failed.
const (
	DowntimeOutage    DowntimeKind = "outage"
	DowntimeDrained   DowntimeKind = "drained"
	DowntimeDegraded  DowntimeKind = "degraded"
	DowntimeUnhealthy DowntimeKind = "unhealthy"
)

// Downtime is a stretch of time in which an instance took no new jobs. End is zero while it lasts.
type Downtime struct {
	Kind    DowntimeKind `json:"kind"`
	Message string       `json:"message"`
	// Blocks are those that a degraded instance had set aside.
	Blocks []int     `json:"blocks,omitempty"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end,omitzero"`
}

// Span is one job's hold on blocks. End is zero while it lasts. Another project's run is named as in a Block,
// and is running or done, however it ended.
type Span struct {
	RunID  string    `json:"run_id"`
	Run    string    `json:"run"`
	User   string    `json:"user"`
	Status JobStatus `json:"status"`
	Blocks []int     `json:"blocks"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end,omitzero"`
}
