package api

import (
	"encoding/json"

	"github.com/berth-run/berth/spec"
)

// Sweep counts a sweep's points. The other five add up to Total.
type Sweep struct {
	Total int `json:"total"`
	// Waiting have not started, or wait to try again.
	Waiting int `json:"waiting"`
	Running int `json:"running"`
	Done    int `json:"done"`
	Failed  int `json:"failed"`
	// Stopped were terminated, or will never start.
	Stopped int `json:"stopped"`
}

// Point says which of a sweep's points a run is.
type Point struct {
	// Sweep is the sweep's name.
	Sweep   string      `json:"sweep"`
	SweepID string      `json:"sweep_id"`
	Index   int         `json:"index"`
	Params  spec.Params `json:"params"`
}

// Results is the flat object that a job wrote to $BERTH_RESULTS. Each value is a JSON number, string, boolean or null.
type Results map[string]json.RawMessage

// ResultsTable is a page of a sweep's points that have started, with their parameters beside their results.
type ResultsTable struct {
	// Params and Keys name the columns: the sweep's parameters, and the keys of its points' results. Both are sorted.
	Params []string     `json:"params"`
	Keys   []string     `json:"keys"`
	Items  []ResultsRow `json:"items"`
	Total  int          `json:"total"`
}

// ResultsRow is one point of a ResultsTable.
type ResultsRow struct {
	RunID   string      `json:"run_id"`
	Name    string      `json:"name"`
	Index   int         `json:"index"`
	Status  RunStatus   `json:"status"`
	Params  spec.Params `json:"params"`
	Results Results     `json:"results,omitempty"`
}

// Output is one file that a run has kept.
type Output struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// Dependency is a run that another waits for, or has waited for.
type Dependency struct {
	Run    string         `json:"run"`
	RunID  string         `json:"run_id"`
	When   spec.Condition `json:"when"`
	Status RunStatus      `json:"status"`
	// Input says that the job is given its outputs.
	Input bool `json:"input,omitempty"`
}

// RerunRequest is the optional body of a rerun.
type RerunRequest struct {
	// Failed leaves out the points of a sweep that ended done.
	Failed bool `json:"failed"`
}

// BulkAction is what a BulkRequest does to each run.
type BulkAction string

// The actions on many runs.
const (
	BulkStop     BulkAction = "stop"
	BulkAbort    BulkAction = "abort"
	BulkDelete   BulkAction = "delete"
	BulkPriority BulkAction = "priority"
	BulkHold     BulkAction = "hold"
	BulkRelease  BulkAction = "release"
)

// BulkRequest changes all the runs that a selector matches and to which the action applies.
type BulkRequest struct {
	Action BulkAction `json:"action"`
	Select Selector   `json:"select"`
	// Priority is the new one, for BulkPriority.
	Priority *int `json:"priority,omitempty"`
	// DryRun only lists the runs.
	DryRun bool `json:"dry_run,omitempty"`
}

// Selector matches the runs that meet all of its fields. At least one must be set.
type Selector struct {
	User string `json:"user,omitempty"`
	// Tags are each NAME=VALUE, or NAME for any value.
	Tags []string `json:"tags,omitempty"`
	// Status is a comma-separated list of statuses, "active" and "finished".
	Status string `json:"status,omitempty"`
	// Glob matches a whole name, with * and ?.
	Glob string `json:"glob,omitempty"`
	// Sweep is a name or an ID. With it only that sweep's points match, and without it no point does.
	Sweep string `json:"sweep,omitempty"`
}

// BulkOutcome is what became of one run in a BulkRequest.
type BulkOutcome struct {
	RunID string `json:"run_id"`
	Name  string `json:"name"`
	// Error says why the run was not changed.
	Error string `json:"error,omitempty"`
}
