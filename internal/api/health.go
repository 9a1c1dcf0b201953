package api

import "time"

// HealthStatus sums up what is wrong with an instance.
type HealthStatus string

// The statuses of health. A degraded instance can still take some jobs, and an unhealthy one none.
const (
	Healthy   HealthStatus = "healthy"
	Degraded  HealthStatus = "degraded"
	Unhealthy HealthStatus = "unhealthy"
)

// Health is what an instance's checks and jobs have shown.
type Health struct {
	Status HealthStatus `json:"status"`
	// Message names each finding, and any warning of a healthy instance.
	Message string `json:"message"`
	// Since is when its oldest finding was made, or when a healthy instance became so.
	Since time.Time `json:"since"`
	// BadBlocks take no jobs, because one of their GPUs is bad or drained.
	BadBlocks []int `json:"bad_blocks"`
}

// Maintenance says why an instance is drained, or when it will be.
type Maintenance struct {
	Reason string `json:"reason,omitempty"`
	// At is when a planned window begins, and Until when the instance reopens by itself.
	At    time.Time `json:"at,omitzero"`
	Until time.Time `json:"until,omitzero"`
}
