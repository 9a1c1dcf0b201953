package api

import "strings"

// Share is how those who take turns in a project's queue stand. Each list is in the order in which they would be served.
type Share struct {
	// HalfLifeSeconds is 0 if the project has no fair share. Its users then have no RecentGPUHours.
	HalfLifeSeconds float64    `json:"half_life_seconds"`
	Users           []Standing `json:"users"`
	// Pool is set, with its Projects, if the project is in one. Their figures are of the shared fleets.
	Pool     string     `json:"pool,omitempty"`
	Projects []Standing `json:"projects"`
}

// Standing is that of one user or project.
type Standing struct {
	Name   string  `json:"name"`
	Weight float64 `json:"weight"`
	// RecentGPUHours halve with each half-life. A job that runs counts for ten minutes at least.
	RecentGPUHours float64 `json:"recent_gpu_hours"`
	// GPUs is how many it ties up now, and Quota how many a project is guaranteed.
	GPUs    int  `json:"gpus"`
	Quota   *int `json:"quota,omitempty"`
	Waiting int  `json:"waiting"`
}

const runOf = "a run of "

// RunOf is all that a reply says of a run of another project in the pool.
func RunOf(project string) string { return runOf + project }

// IsRunOf tells a RunOf from a run's name, which has no space.
func IsRunOf(name string) bool { return strings.HasPrefix(name, runOf) }
