// Package api holds the JSON types that berthd and its clients exchange.
package api

// RunStatus is where a run is in its life. Histories hold it.
type RunStatus string

// The statuses of a run. The last three are final.
const (
	RunSubmitted    RunStatus = "submitted"
	RunPending      RunStatus = "pending"
	RunProvisioning RunStatus = "provisioning"
	RunRunning      RunStatus = "running"
	RunTerminating  RunStatus = "terminating"
	RunDone         RunStatus = "done"
	RunFailed       RunStatus = "failed"
	RunTerminated   RunStatus = "terminated"
)

// Final reports whether the run has ended for good.
func (s RunStatus) Final() bool { return s == RunDone || s == RunFailed || s == RunTerminated }

// ActiveStatuses are those that are not final.
func ActiveStatuses() []RunStatus {
	return []RunStatus{RunSubmitted, RunPending, RunProvisioning, RunRunning, RunTerminating}
}

// Reason says why a run ended. Clients should expect new ones. Histories hold it.
type Reason string

// The reasons for which a run ends.
const (
	ReasonAllJobsDone        Reason = "all_jobs_done"
	ReasonJobFailed          Reason = "job_failed"
	ReasonInterrupted        Reason = "interrupted"
	ReasonNoCapacity         Reason = "no_capacity"
	ReasonRetryLimit         Reason = "retry_limit_exceeded"
	ReasonRefusedByHook      Reason = "refused_by_hook"
	ReasonHookFailed         Reason = "hook_failed"
	ReasonStoppedByUser      Reason = "stopped_by_user"
	ReasonAbortedByUser      Reason = "aborted_by_user"
	ReasonMaxDuration        Reason = "max_duration_exceeded"
	ReasonInactivity         Reason = "inactivity_duration_exceeded"
	ReasonLowUtilization     Reason = "terminated_due_to_utilization_policy"
	ReasonWorkflowTerminated Reason = "workflow_terminated"
	ReasonPointsFailed       Reason = "points_failed"
	ReasonDependencyFailed   Reason = "dependency_failed"
	// ReasonSweepStopped ends a point whose sweep has reached its max_failures, or has lost its workflow.
	ReasonSweepStopped Reason = "sweep_stopped"
)

// Status is the final status that goes with the reason.
func (r Reason) Status() RunStatus {
	switch r {
	case ReasonAllJobsDone:
		return RunDone
	case ReasonStoppedByUser, ReasonAbortedByUser, ReasonMaxDuration, ReasonInactivity, ReasonLowUtilization, ReasonWorkflowTerminated,
		ReasonDependencyFailed, ReasonSweepStopped:
		return RunTerminated
	default:
		return RunFailed
	}
}

// ByUser reports whether a person ended the run.
func (r Reason) ByUser() bool { return r == ReasonStoppedByUser || r == ReasonAbortedByUser }

// JobStatus is where one node's job is in its life.
type JobStatus string

// The statuses of a job. The last three are final.
const (
	JobProvisioning JobStatus = "provisioning"
	JobRunning      JobStatus = "running"
	JobDone         JobStatus = "done"
	JobFailed       JobStatus = "failed"
	JobTerminated   JobStatus = "terminated"
)

// InstanceStatus is where a machine is in its life. Histories hold it.
type InstanceStatus string

// The statuses of an instance. A ready one is shown as idle or busy.
const (
	InstanceProvisioning InstanceStatus = "provisioning"
	InstanceReady        InstanceStatus = "ready"
	InstanceIdle         InstanceStatus = "idle"
	InstanceBusy         InstanceStatus = "busy"
	InstanceUnreachable  InstanceStatus = "unreachable"
	InstanceFailed       InstanceStatus = "failed"
	InstanceTerminating  InstanceStatus = "terminating"
	InstanceTerminated   InstanceStatus = "terminated"
)

// FleetKind says where a fleet's machines come from.
type FleetKind string

// The kinds of fleet.
const (
	FleetLocal FleetKind = "local"
	FleetSSH   FleetKind = "ssh"
	FleetCloud FleetKind = "cloud"
)
