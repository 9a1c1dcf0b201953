package api

import (
	"time"

	"github.com/berth-run/berth/spec"
)

// Policy is the one that a project has in force. A project that has had none has one with only its type.
type Policy struct {
	Config spec.Policy `json:"config"`
	// Warnings name the parts that have no effect at present.
	Warnings []string `json:"warnings,omitempty"`
}

// Pool is a set of projects that share fleets and one queue.
type Pool struct {
	Name string `json:"name"`
	// Config is left out once the pool is deleted. It is listed until its last project has left.
	Config   *spec.Pool       `json:"config,omitempty"`
	Leaving  []LeavingProject `json:"leaving,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
}

// LeavingProject is one that its pool no longer lists, and that stays in it until some runs give up their blocks.
type LeavingProject struct {
	Name string `json:"name"`
	// Runs are its own on other projects' hosts and theirs on its hosts, each as PROJECT/NAME.
	Runs []string `json:"runs"`
}

// Budget is how one of a policy's budgets stands in its present period, for the project or for one user.
type Budget struct {
	// Name is such as "$5000 a month".
	Name    string      `json:"name"`
	Period  spec.Period `json:"period"`
	PerUser bool        `json:"per_user"`
	// User is set if PerUser is.
	User string `json:"user,omitempty"`
	Stop bool   `json:"stop"`

	// Unit is that of Limit, Used and Forecast.
	Unit  BudgetUnit `json:"unit"`
	Limit float64    `json:"limit"`
	Used  float64    `json:"used"`
	// Spent means that Used has reached Limit.
	Spent  bool      `json:"spent"`
	From   time.Time `json:"from"`
	Resets time.Time `json:"resets"`

	// Forecast is what Used would be at Resets, at the pace of the last day, or of the last hour for a day's budget.
	Forecast float64 `json:"forecast,omitempty"`
	// RunsOut is when that pace would spend it, if that is before Resets and it is not spent yet.
	RunsOut time.Time `json:"runs_out,omitzero"`
}

// BudgetUnit is what a budget counts.
type BudgetUnit string

// The units of budgets.
const (
	UnitDollars  BudgetUnit = "dollars"
	UnitGPUHours BudgetUnit = "gpu_hours"
)
