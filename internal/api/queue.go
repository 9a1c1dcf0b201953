package api

import "time"

// Queue is a page of a project's waiting runs, in the order in which they are served.
type Queue struct {
	Items []QueueEntry `json:"items"`
	Total int          `json:"total"`
	Holds []Hold       `json:"holds"`
	// FairShare says that within a priority the order goes by recent GPU time, and not by submission alone.
	FairShare bool `json:"fair_share,omitempty"`
	// Pool is set if the queue is a pool's.
	Pool string `json:"pool,omitempty"`
}

// QueueEntry is one waiting replica of a run. That of another project in the pool has no RunID, User, Code or Message.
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
	// Points is set for a sweep, which has one entry for all of its points that have yet to start.
	Points int `json:"points,omitempty"`
	// RecentGPUHours is its user's, under fair share.
	RecentGPUHours float64 `json:"recent_gpu_hours,omitempty"`
}

// Hold is a host that is being kept for a waiting run.
type Hold struct {
	// Fleet tells apart two projects' instances of one name.
	Fleet    string `json:"fleet"`
	Instance string `json:"instance"`
	RunID    string `json:"run_id"`
	Run      string `json:"run"`
}
