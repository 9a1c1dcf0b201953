package wire

import (
	"fmt"
	"time"

	"github.com/berth-run/berth/spec"
)

// The activities of a job. Both are safe to repeat, and to run twice at once.
const (
	// RunJob starts a job unless it has been started, copies its log, and returns at a milestone.
	RunJob Activity[JobOrder, JobResult] = "RunJob"
	// StopJob asks a job's supervisor to end it. RunJob sees the end.
	StopJob Activity[StopOrder, None] = "StopJob"
)

// JobRef names one rank of one attempt.
type JobRef struct {
	RunID   string `json:"run_id"`
	Replica int    `json:"replica"`
	Attempt int    `json:"attempt"`
	Rank    int    `json:"rank"`
}

// ID is the job's name in SQL and on its host.
func (j JobRef) ID() string { return fmt.Sprintf("%s-%d-%d-%d", j.RunID, j.Replica, j.Attempt, j.Rank) }

// Milestone is a point in a job's life.
type Milestone string

// The milestones, in order. Only a service's job becomes ready.
const (
	Started Milestone = "started"
	Ready   Milestone = "ready"
	Ended   Milestone = "ended"
)

// JobOrder is the input of RunJob.
type JobOrder struct {
	JobRef
	Revision int   `json:"revision"`
	Lease    int64 `json:"lease"`
	// Nodes is the lease's, and Env what before_start hooks added. Without Nodes, RunJob reads both from the lease's row.
	Nodes []Node            `json:"nodes,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	Until Milestone         `json:"until"`
	// ReleaseOnSuccess lets the activity itself send the replica's last release, which shortens the hand-off.
	ReleaseOnSuccess bool `json:"release_on_success,omitempty"`
}

// JobResult is the milestone that a job has reached: the one asked for, or Ended.
type JobResult struct {
	Reached Milestone `json:"reached"`
	Outcome Outcome   `json:"outcome,omitzero"`
	// Lasted is how long an ended job's command ran, which leaves out a pull.
	Lasted time.Duration `json:"lasted,omitempty"`
	// Released says that the activity sent the release.
	Released bool `json:"released,omitempty"`
}

// Ending is the way in which a job ended.
type Ending string

// The ways in which a job ends. After all but Lost, its processes are known to be dead.
const (
	Exited Ending = "exited"
	// Stopped means that a stop arrived before the job ended by itself, whatever its exit code.
	Stopped     Ending = "stopped"
	StartFailed Ending = "start_failed"
	// Lost means that the host stopped answering, or restarted.
	Lost Ending = "lost"
	// Reclaimed means that the provider took the machine back.
	Reclaimed Ending = "reclaimed"
)

// Outcome is how a job ended.
type Outcome struct {
	Ending   Ending `json:"ending"`
	ExitCode *int   `json:"exit_code,omitempty"`
	// Ran says that the job's command was started.
	Ran     bool   `json:"ran,omitempty"`
	Message string `json:"message,omitempty"`
	// Fault is the kind of finding on its host that explains the end.
	Fault string `json:"fault,omitempty"`
	// HostSound says that the job failed, and that nothing was found against its host.
	HostSound bool `json:"host_sound,omitempty"`
	// Uncollected says that it has left files for CollectFiles. HoldsBlocks says that the next job on its blocks could overwrite them.
	Uncollected bool `json:"uncollected,omitempty"`
	HoldsBlocks bool `json:"holds_blocks,omitempty"`
}

// Succeeded reports whether the job exited by itself with 0.
func (o Outcome) Succeeded() bool { return o.Ending == Exited && o.ExitCode != nil && *o.ExitCode == 0 }

// AllowsRelease reports whether a replica's only job needs its blocks no more, and will not be tried again.
func (o Outcome) AllowsRelease() bool { return o.Succeeded() && !o.HoldsBlocks }

// StopOrder is the input of StopJob.
type StopOrder struct {
	JobRef
	InstanceID string `json:"instance_id"`
	// Grace is the time from SIGINT to SIGKILL.
	Grace spec.Duration `json:"grace"`
	// Linger first takes a service's job out of traffic and lets its requests finish.
	Linger bool `json:"linger,omitempty"`
}
