package api

import "time"

// Usage is what one job has used over time, oldest first.
type Usage struct {
	JobID   string        `json:"job_id"`
	Replica int           `json:"replica"`
	Attempt int           `json:"attempt"`
	Rank    int           `json:"rank"`
	Samples []UsageSample `json:"samples"`
}

// UsageSample is one reading of a job.
type UsageSample struct {
	Time time.Time `json:"time"`
	// CPUPercent is 100 for one busy core.
	CPUPercent  float64    `json:"cpu_percent"`
	MemoryBytes int64      `json:"memory_bytes"`
	GPUs        []GPUUsage `json:"gpus"`
}

// GPUUsage is one reading of a GPU.
type GPUUsage struct {
	Percent float64 `json:"percent"`
	// Unmeasured is set, and Percent is 0, where the device does not say how busy it is.
	Unmeasured  bool  `json:"unmeasured,omitempty"`
	MemoryBytes int64 `json:"memory_bytes"`
}
