package wire

import (
	"encoding/json"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

// RunInput starts or continues a run's workflow.
type RunInput struct {
	ID        string    `json:"id"`
	Project   string    `json:"project"`
	User      string    `json:"user"`
	Submitted time.Time `json:"submitted"`
	Priority  Priority  `json:"priority"`
	Hold      Hold      `json:"hold,omitzero"`
	Terms     Terms     `json:"terms"`
	// Grant is a point's first lease. A point that is started without it asks for it.
	Grant *Granted `json:"grant,omitempty"`
	Hooks []Hook   `json:"hooks,omitempty"`
	// Searchable says that the namespace has Berth's search attributes.
	Searchable bool `json:"searchable,omitempty"`
	// Carried is the state of the execution that this one continues.
	Carried json.RawMessage `json:"carried,omitempty"`
}

// RunResult is how a run ended.
type RunResult struct {
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message,omitempty"`
}

// Terms is all that a run's workflow knows of one revision of its configuration. The shape is not among
// them: it can be as large as the configuration, so Report reads it from SQL.
type Terms struct {
	Revision int `json:"revision"`
	// Replicas of an older generation are replaced.
	Generation   int               `json:"generation"`
	Service      bool              `json:"service,omitempty"`
	Replicas     int               `json:"replicas"`
	Retry        *spec.Retry       `json:"retry,omitempty"`
	MaxDuration  spec.Duration     `json:"max_duration"`
	StopDuration spec.Duration     `json:"stop_duration"`
	StartupOrder spec.StartupOrder `json:"startup_order"`
	StopCriteria spec.StopCriteria `json:"stop_criteria"`
	Schedule     *spec.Schedule    `json:"schedule,omitempty"`
	// Nodes is the number of each replica's jobs, and ConfigSize the bytes of the configuration that a hook
	// is sent. The first release left both at zero.
	Nodes      int `json:"nodes,omitempty"`
	ConfigSize int `json:"config_size,omitempty"`

	// Sweep is set for a sweep and Point for each of its points. Dependent is set for a run that has dependencies.
	Sweep     bool `json:"sweep,omitempty"`
	Point     bool `json:"point,omitempty"`
	Dependent bool `json:"dependent,omitempty"`

	// MaxReplicas is set for a service whose load chooses a number from Replicas up to it.
	MaxReplicas int `json:"max_replicas,omitempty"`
	// Drains has a service's requests finish before a job is stopped. Earlier releases did not set it.
	Drains bool `json:"drains,omitempty"`
}

// Autoscales reports whether the number of replicas follows the load.
func (t Terms) Autoscales() bool { return t.MaxReplicas > t.Replicas }

// Jobs is how many the run has once every replica that it may want is placed.
func (t Terms) Jobs() int { return max(t.Replicas, t.MaxReplicas) * max(t.Nodes, 1) }

// AlwaysQueues reports whether the run waits for room whatever its retry says. Nobody is watching when its turn comes.
func (t Terms) AlwaysQueues() bool { return t.Sweep || t.Point || t.Dependent }

// Waits reports whether the run waits for room for its first attempt, rather than fail.
func (t Terms) Waits() bool { return t.AlwaysQueues() || t.Retry.Has(spec.RetryNoCapacity) }

// WaitLimit is retry.duration, or what stands in for it where a run with no retry waits.
func (t Terms) WaitLimit() spec.Duration {
	switch {
	case t.Retry != nil:
		return t.Retry.Duration
	case t.AlwaysQueues():
		return spec.Off
	default:
		return spec.Duration(time.Hour)
	}
}

// OfReplica leaves out the schedule, which can be long and concerns only the run.
func (t Terms) OfReplica() Terms {
	t.Schedule = nil
	return t
}

// RunTaskTimeout is how long a run's workflow task may take, which is also how long the run stalls if its worker is
// killed in the middle of one. A task may have to replay the history first, and that grows with the jobs.
func RunTaskTimeout(jobs int) time.Duration { return time.Duration(3+jobs/50) * time.Second }

// TermsOf takes a revision's terms from its configuration.
func TermsOf(config *spec.Run, revision, generation int) Terms {
	shown, _ := json.Marshal(config.Redacted()) // storing the revision has encoded the same
	terms := Terms{
		Revision:     revision,
		Generation:   generation,
		Service:      config.Type == spec.TypeService,
		Replicas:     config.ReplicaCount(),
		Retry:        config.Retry,
		MaxDuration:  config.MaxDurationOrDefault(),
		StopDuration: config.StopDurationOrDefault(),
		StartupOrder: config.StartupOrderOrDefault(),
		StopCriteria: config.StopCriteriaOrDefault(),
		Schedule:     config.Schedule,
		Nodes:        config.NodeCount(),
		ConfigSize:   len(shown),
		Sweep:        config.Sweep != nil,
		Dependent:    len(config.Dependencies()) > 0,
		Drains:       config.Type == spec.TypeService,
	}
	if config.MaxReplicas() > terms.Replicas {
		terms.MaxReplicas = config.MaxReplicas()
	}
	return terms
}

// Priority is a run's priority. Of two, the higher version is the later.
type Priority struct {
	Value   int `json:"value"`
	Version int `json:"version,omitempty"`
	// By is the user who changed it. Only the signal to the run has it.
	By string `json:"by,omitempty"`
}

// The signals that a run receives.
const (
	// Wake says that the broker chose the run and that provisioning is taking a while. A quick grant is its own wake.
	Wake  Signal[LeaseRef] = "wake"
	Grant Signal[Granted]  = "grant"
	// Withdrawn says that provisioning failed, and that the run has its place in the queue again.
	Withdrawn    Signal[Notice]   = "withdrawn"
	Denied       Signal[Notice]   = "denied"
	Evict        Signal[Notice]   = "evict"
	RetryNow     Signal[None]     = "retry-now"
	Reprioritise Signal[Priority] = "reprioritise"
	Stop         Signal[StopRun]  = "stop"
	Update       Signal[Terms]    = "update"
	// Reattach says that a worker has restarted, so that activities need not be waited out. Brokers and instances receive it too.
	Reattach Signal[None] = "reattach"
)

// LeaseRef names a lease and the request that it answers.
type LeaseRef struct {
	Replica int   `json:"replica"`
	Seq     int   `json:"seq"`
	Lease   int64 `json:"lease,omitempty"`
}

// Notice is a LeaseRef with words for the run's owner.
type Notice struct {
	LeaseRef
	Message string `json:"message"`
	// HostFault says that the lease is lost to a host's health, so that the run waits for another whatever its retry.
	HostFault bool `json:"host_fault,omitempty"`
	// Cause is set where the planner evicts the run.
	Cause placement.EvictionCause `json:"cause,omitempty"`
}

// Granted hands a run a lease whose blocks are claimed on their hosts.
type Granted struct {
	LeaseRef
	// Nodes is in rank order.
	Nodes []Node `json:"nodes"`
}

// Node is one rank's part of a lease.
type Node struct {
	InstanceID string `json:"instance_id"`
	Instance   string `json:"instance"`
	Blocks     []int  `json:"blocks"`
	// GPUs are the indexes of those that the job sees.
	GPUs []int `json:"gpus,omitempty"`
}

// StopRun ends a run, or for a reason other than its user's wish, this trigger of a scheduled one.
type StopRun struct {
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message,omitempty"`
}

// The activities of a run, other than those of its jobs and hooks.
const (
	// Report passes demands to the broker and then updates the read model.
	Report      Activity[RunReport, None] = "Report"
	RecordEvent Activity[RunEvent, None]  = "RecordEvent"
	// ShouldMove reports whether a replica that is about to try again should give up its lease for another.
	ShouldMove Activity[MoveQuestion, bool] = "ShouldMove"
	// ReapRun kills the jobs of a run that has lost its workflow, frees its leases, and returns its attempt count.
	ReapRun Activity[ReapInput, int] = "ReapRun"
)

// MoveQuestion is the input of ShouldMove.
type MoveQuestion struct {
	Project string `json:"project"`
	Lease   int64  `json:"lease"`
	// From is the instance on which the replica failed.
	From string `json:"from"`
}

// RunReport is all that changed in a run since its last report.
type RunReport struct {
	RunID   string `json:"run_id"`
	Project string `json:"project"`
	// Version orders a run's reports.
	Version int64 `json:"version"`
	// Demands have requests without shapes. Shapes has, by replica, the revision whose shape it asks for.
	Demands []Demand    `json:"demands,omitempty"`
	Shapes  map[int]int `json:"shapes,omitempty"`
	// Avoid has, by replica, an instance that it would rather not have.
	Avoid map[int]string `json:"avoid,omitempty"`
	// Priority is set when the broker must be told of a new one.
	Priority *Priority `json:"priority,omitempty"`
	// Restarted are the leases on which a further attempt is about to begin.
	Restarted []int64  `json:"restarted,omitempty"`
	Standing  Standing `json:"standing"`
	// PointFailed is set with a failed point's last release, and is counted before it so that max_failures is exact.
	PointFailed bool `json:"point_failed,omitempty"`
	// Revision is set when one has come into force.
	Revision int `json:"revision,omitempty"`
	// Wanted is set when the number of replicas that a service's load calls for has changed.
	Wanted *int `json:"wanted,omitempty"`
	// FirstReplica is set when a schedule's trigger begins, or a service follows its load. Replicas with lower numbers are over.
	FirstReplica int      `json:"first_replica,omitempty"`
	Events       []string `json:"events,omitempty"`
}

// RunEvent is a line in the story of a run that has finished.
type RunEvent struct {
	RunID   string `json:"run_id"`
	Project string `json:"project"`
	Message string `json:"message"`
}

// Standing is what lists show of a run.
type Standing struct {
	// Status is never running: the store shows a provisioning run so while one of its jobs runs.
	Status    api.RunStatus `json:"status"`
	Reason    api.Reason    `json:"reason,omitempty"`
	Message   string        `json:"message,omitempty"`
	WaitingOn api.WhyCode   `json:"waiting_on,omitempty"`
}

// ReapInput starts the Reap workflow.
type ReapInput struct {
	RevisionRef
	Result RunResult `json:"result"`
	Hooks  []Hook    `json:"hooks,omitempty"`
	// Sweep has the run's points stopped first. Announce is always set now: the first release told nobody of a run's end.
	Sweep    bool `json:"sweep,omitempty"`
	Announce bool `json:"announce,omitempty"`
}
