package api

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/berth-run/berth/spec"
)

// Run is a submitted task, service or dev environment.
type Run struct {
	ID       string    `json:"id"`
	Project  string    `json:"project"`
	Name     string    `json:"name"`
	Type     string    `json:"type"`
	User     string    `json:"user"`
	Priority int       `json:"priority"`
	Status   RunStatus `json:"status"`
	Reason   Reason    `json:"reason"`
	Message  string    `json:"message"`
	// Attempt counts the attempts that were started.
	Attempt int `json:"attempt"`
	// Revision counts the configurations that were applied, from 1.
	Revision    int       `json:"revision"`
	SubmittedAt time.Time `json:"submitted_at"`
	StartedAt   time.Time `json:"started_at,omitzero"`
	FinishedAt  time.Time `json:"finished_at,omitzero"`
	// RanSeconds is how long the run had a command running, before RunningSince if that is set. Waits and backoffs do not count.
	RanSeconds   float64   `json:"ran_seconds"`
	RunningSince time.Time `json:"running_since,omitzero"`
	WorkflowID   string    `json:"workflow_id"`
	// ServicePath is where berthd serves a service's traffic.
	ServicePath string `json:"service_path,omitempty"`
	// Replicas is set for a service that has not ended.
	Replicas *Replicas `json:"replicas,omitempty"`
	// Held keeps the run from starting until it is released.
	Held bool `json:"held,omitempty"`
	// Sweep is set for a sweep, and Point for each of its points.
	Sweep     *Sweep       `json:"sweep,omitempty"`
	Point     *Point       `json:"point,omitempty"`
	DependsOn []Dependency `json:"depends_on,omitempty"`
	Results   Results      `json:"results,omitempty"`
	// OutputsError says why the run's outputs are not whole.
	OutputsError string `json:"outputs_error,omitempty"`
	// GitCommit is that of its repo, and GitDirty says that the files which were sent differed from it.
	GitCommit string `json:"git_commit,omitempty"`
	GitDirty  bool   `json:"git_dirty,omitempty"`
	// Jobs are those of each replica's last attempt, without the replicas that an update has replaced or that a running service has given up.
	Jobs []Job `json:"jobs"`
	// Config is the canonical form without env values or passwords. Lists leave it out.
	Config json.RawMessage `json:"config,omitempty"`
}

// SurvivesInterruption reports whether the run, which must have its Config, is spared an eviction or retried after it.
func (r Run) SurvivesInterruption() bool {
	var config struct {
		Retry       *spec.Retry `json:"retry"`
		IgnoreDrain bool        `json:"ignore_drain"`
	}
	return json.Unmarshal(r.Config, &config) == nil && (config.IgnoreDrain || config.Retry.Has(spec.RetryInterruption))
}

// FirstFailure returns the job of an attempt that failed first, and so stopped the others or made them fail.
func FirstFailure(jobs []Job) (first Job, found bool) {
	for _, job := range jobs {
		if job.Status == JobFailed && (!found || job.FinishedAt.Before(first.FinishedAt)) {
			first, found = job, true
		}
	}
	return first, found
}

// Duration is how long the run has had a command running, up to now.
func (r Run) Duration(now time.Time) time.Duration {
	ran := time.Duration(r.RanSeconds * float64(time.Second))
	if r.RunningSince.IsZero() {
		return ran
	}
	return ran + max(0, now.Sub(r.RunningSince))
}

// Job is one node's part of an attempt.
type Job struct {
	ID       string    `json:"id"`
	Replica  int       `json:"replica"`
	Attempt  int       `json:"attempt"`
	Rank     int       `json:"rank"`
	Revision int       `json:"revision"`
	Status   JobStatus `json:"status"`
	Message  string    `json:"message"`
	// Ready is set while a service's job takes traffic.
	Ready    bool   `json:"ready"`
	ExitCode *int   `json:"exit_code"`
	Fleet    string `json:"fleet"`
	Instance string `json:"instance"`
	// Backend is empty on the team's own machines.
	Backend string `json:"backend,omitempty"`
	Region  string `json:"region,omitempty"`
	Blocks  []int  `json:"blocks"`
	GPUs    int    `json:"gpus"`
	// Price is the blocks' share of the machine, in dollars an hour.
	Price float64 `json:"price"`
	// The job holds its blocks from CreatedAt to FinishedAt.
	CreatedAt  time.Time `json:"created_at"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// The run kept the blocks, and is charged for them, from KeptFrom to KeptUntil: through a backoff, or until its gang ended.
	KeptFrom  time.Time `json:"kept_from,omitzero"`
	KeptUntil time.Time `json:"kept_until,omitzero"`
	// LogDropped is how many bytes of its output were dropped at the server's limit, or have expired.
	LogDropped int64 `json:"log_dropped,omitempty"`
	// Phases say where the time until its command started has gone. Of a gang, only rank 0 has queue and rent.
	Phases []Phase `json:"phases,omitempty"`
}

// Spend is what the job's blocks have cost its run up to now.
func (j Job) Spend(now time.Time) Spend {
	hours := max(0, cmp.Or(j.FinishedAt, now).Sub(j.CreatedAt).Hours())
	if !j.KeptFrom.IsZero() {
		hours += max(0, cmp.Or(j.KeptUntil, now).Sub(j.KeptFrom).Hours())
	}
	return Spend{Dollars: j.Price * hours, GPUHours: float64(j.GPUs) * hours}
}

// HeaderHostKey is the key that berthd's SSH server will show, in the reply that opens a connection to a job.
const HeaderHostKey = "Berth-Host-Key"

// RunPatch changes an active run.
type RunPatch struct {
	Priority *int `json:"priority"`
}

// StopRequest is the optional body of a stop.
type StopRequest struct {
	// Abort kills the jobs at once, without their stop_duration.
	Abort bool `json:"abort"`
}

// Event is one thing that happened to a run or a fleet.
type Event struct {
	ID       int64     `json:"id"`
	Time     time.Time `json:"time"`
	RunID    string    `json:"run_id,omitempty"`
	Run      string    `json:"run,omitempty"`
	Fleet    string    `json:"fleet,omitempty"`
	Instance string    `json:"instance,omitempty"`
	Message  string    `json:"message"`
}
