package api

import "time"

// CostGroup is what the lines of a cost report stand for.
type CostGroup string

// The ways to group a cost report.
const (
	CostByRun   CostGroup = "run"
	CostByUser  CostGroup = "user"
	CostByFleet CostGroup = "fleet"
)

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
	// Used is what jobs held, Idle is the rest of the machines' time, and Total is their sum.
	Used  Spend `json:"used"`
	Idle  Spend `json:"idle"`
	Total Spend `json:"total"`
}

// CostLine is one run's, user's or fleet's part of a cost report.
type CostLine struct {
	Name string `json:"name"`
	// RunID and User are set on a run's line.
	RunID string `json:"run_id,omitempty"`
	User  string `json:"user,omitempty"`
	Used  Spend  `json:"used"`
	// Idle is zero except on a fleet's line.
	Idle Spend `json:"idle"`
}
