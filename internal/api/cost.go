package api

import (
	"strings"
	"time"
)

// CostGroup is what the lines of a cost report stand for.
type CostGroup string

// The ways to group a cost report.
const (
	CostByRun   CostGroup = "run"
	CostByUser  CostGroup = "user"
	CostByFleet CostGroup = "fleet"
	// CostByProject covers every project, and is for server admins.
	CostByProject CostGroup = "project"
)

// Tag returns the key of a group of the form tag:KEY, whose lines are that tag's values.
func (g CostGroup) Tag() (key string, isTag bool) { return strings.CutPrefix(string(g), "tag:") }

// HasIdle reports whether its lines share out the idle time.
func (g CostGroup) HasIdle() bool { return g == CostByFleet || g == CostByProject }

// Busy is how much work held GPUs did. It is zero, and left out of JSON, where nothing was measured.
type Busy struct {
	// GPUHours is MeasuredGPUHours weighted by utilisation.
	GPUHours float64 `json:"gpu_hours"`
	// MeasuredGPUHours is the part of the GPU-hours held for which utilisation is known.
	MeasuredGPUHours float64 `json:"measured_gpu_hours"`
}

// Percent is the mean utilisation, if it is known.
func (b Busy) Percent() (percent float64, known bool) {
	if b.MeasuredGPUHours == 0 {
		return 0, false
	}
	return 100 * b.GPUHours / b.MeasuredGPUHours, true
}

// Wait sums up the waits in the queue that ended with a start. It is zero, and left out of JSON, where there were none.
type Wait struct {
	Starts        int     `json:"starts"`
	MedianSeconds float64 `json:"median_seconds"`
	P95Seconds    float64 `json:"p95_seconds"`
}

// Spend is an amount of money and of GPU time.
type Spend struct {
	Dollars  float64 `json:"dollars"`
	GPUHours float64 `json:"gpu_hours"`
}

// Plus adds two amounts.
func (s Spend) Plus(other Spend) Spend {
	return Spend{Dollars: s.Dollars + other.Dollars, GPUHours: s.GPUHours + other.GPUHours}
}

// Cost is what a project spent between two times.
type Cost struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	By   CostGroup `json:"by"`
	// Items come dearest first.
	Items []CostLine `json:"items"`
	// Used is what its jobs held, Idle is the time of its machines that no job held, and Total is their sum with VolumeDollars.
	Used  Spend `json:"used"`
	Idle  Spend `json:"idle"`
	Total Spend `json:"total"`
	Busy  Busy  `json:"busy,omitzero"`
	Wait  Wait  `json:"wait,omitzero"`
	// Volumes come dearest first, and VolumeDollars is their sum. No item holds them.
	Volumes       []VolumeCost `json:"volumes,omitempty"`
	VolumeDollars float64      `json:"volume_dollars,omitempty"`
}

// CostLine is the part of a cost report for one of what it is grouped by. A sweep is one run.
type CostLine struct {
	Name string `json:"name"`
	// RunID and User are set on a run's line.
	RunID string `json:"run_id,omitempty"`
	User  string `json:"user,omitempty"`
	Used  Spend  `json:"used"`
	// Idle is zero except on a fleet's or a project's line.
	Idle Spend `json:"idle"`
	Busy Busy  `json:"busy,omitzero"`
	Wait Wait  `json:"wait,omitzero"`
}
