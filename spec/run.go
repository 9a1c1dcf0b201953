package spec

import (
	"cmp"
	"slices"
	"time"
)

// Run is a task, a service or a dev environment.
type Run struct {
	Type     Type   `json:"type"`
	Name     string `json:"name,omitempty"`
	Priority int    `json:"priority,omitempty"`

	Image        string        `json:"image,omitempty"`
	Python       string        `json:"python,omitempty"`
	NVCC         bool          `json:"nvcc,omitempty"`
	Docker       bool          `json:"docker,omitempty"`
	Privileged   bool          `json:"privileged,omitempty"`
	User         string        `json:"user,omitempty"`
	RegistryAuth *RegistryAuth `json:"registry_auth,omitempty"`
	// Entrypoint is split into words as a shell would, and Commands become its arguments.
	Entrypoint   string   `json:"entrypoint,omitempty"`
	Shell        string   `json:"shell,omitempty"`
	WorkingDir   string   `json:"working_dir,omitempty"`
	Env          Env      `json:"env,omitempty"`
	Volumes      []Volume `json:"volumes,omitempty"`
	Files        []File   `json:"files,omitempty"`
	Repos        []Repo   `json:"repos,omitempty"` // at most one
	SingleBranch *bool    `json:"single_branch,omitempty"`

	// Read these five through NodeGroups.
	Commands  []string  `json:"commands,omitempty"`
	Ports     []Port    `json:"ports,omitempty"`
	Nodes     int       `json:"nodes,omitempty"`
	Groups    []Group   `json:"groups,omitempty"`
	Resources Resources `json:"resources,omitzero"`

	// Dev environments only.
	IDE                IDE       `json:"ide,omitempty"`
	Version            string    `json:"version,omitempty"`
	Init               []string  `json:"init,omitempty"`
	InactivityDuration *Duration `json:"inactivity_duration,omitempty"`

	// Services only. Port is the one that the service listens on.
	Port        int         `json:"port,omitempty"`
	Replicas    Range[int]  `json:"replicas,omitzero"`
	Model       *Model      `json:"model,omitempty"`
	Auth        *bool       `json:"auth,omitempty"`
	StripPrefix *bool       `json:"strip_prefix,omitempty"`
	Probes      []Probe     `json:"probes,omitzero"` // empty but not nil turns off the model's probe
	Scaling     *Scaling    `json:"scaling,omitempty"`
	RateLimits  []RateLimit `json:"rate_limits,omitempty"`

	// Sweep is for tasks only, and Outputs and Checkpoint are not for services.
	Sweep *Sweep `json:"sweep,omitempty"`
	// Read these two through Dependencies.
	DependsOn []Dependency `json:"depends_on,omitempty"`
	Inputs    []string     `json:"inputs,omitempty"`
	// Outputs are paths from the working folder.
	Outputs    []string    `json:"outputs,omitempty"`
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	Notify     string      `json:"notify,omitempty"`

	// Fleets holds names, or project/name as written.
	Fleets            []string           `json:"fleets,omitempty"`
	Instances         []InstanceSelector `json:"instances,omitempty"`
	ExcludeInstances  []InstanceSelector `json:"exclude_instances,omitempty"`
	IgnoreDrain       bool               `json:"ignore_drain,omitempty"`
	Retry             *Retry             `json:"retry,omitempty"`
	MaxDuration       *Duration          `json:"max_duration,omitempty"`
	StopDuration      *Duration          `json:"stop_duration,omitempty"`
	IdleDuration      *Duration          `json:"idle_duration,omitempty"`
	RentAfter         *Duration          `json:"rent_after,omitempty"`
	CreationPolicy    CreationPolicy     `json:"creation_policy,omitempty"`
	UtilizationPolicy *UtilizationPolicy `json:"utilization_policy,omitempty"`
	StartupOrder      StartupOrder       `json:"startup_order,omitempty"`
	StopCriteria      StopCriteria       `json:"stop_criteria,omitempty"`
	Schedule          *Schedule          `json:"schedule,omitempty"`
	// NeverRetry tells retry: never from an unset retry, which a project's defaults may fill.
	NeverRetry  bool  `json:"never_retry,omitempty"`
	Preemptible *bool `json:"preemptible,omitempty"`
	CloudSelector
	OfferPolicy
}

// Group is a set of nodes that ask for the same resources and run the same commands.
type Group struct {
	Name      string    `json:"name,omitempty"`
	Nodes     int       `json:"nodes,omitempty"`
	Resources Resources `json:"resources,omitzero"`
	Commands  []string  `json:"commands,omitempty"`
	Ports     []Port    `json:"ports,omitempty"`
}

// RegistryAuth signs in to the registry of a run's image.
type RegistryAuth struct {
	Username string `json:"username"`
	Password string `json:"password,omitempty"`
}

// Port is a port of the job that attach forwards.
type Port struct {
	LocalPort     int `json:"local_port,omitempty"` // 0 is any free port
	ContainerPort int `json:"container_port"`
}

// Volume mounts a named volume, or else a path of the host, in the job's container.
type Volume struct {
	Name         VolumeChoice `json:"name,omitempty"`
	InstancePath string       `json:"instance_path,omitempty"`
	Path         string       `json:"path"`
	// Optional lets the run go to a machine that cannot mount it.
	Optional bool `json:"optional,omitempty"`
}

// File is a file or folder of the submitter's that is copied to the job.
type File struct {
	// LocalPath is absolute, starts with ~, or is relative to the configuration's folder.
	LocalPath string `json:"local_path"`
	// Path is always set: absolute, under ~, or relative to the working directory.
	Path string `json:"path"`
	// Upload is the SHA-256, in hex, of the archive that the client uploaded.
	Upload string `json:"upload,omitempty"`
}

// Repo is a git repository that is put in the job. It has a LocalPath or a URL.
type Repo struct {
	LocalPath string `json:"local_path,omitempty"`
	URL       string `json:"url,omitempty"`
	Branch    string `json:"branch,omitempty"`
	Hash      string `json:"hash,omitempty"`
	// Path is absolute, under ~, or relative to the working directory, which is what empty means.
	Path     string   `json:"path,omitempty"`
	IfExists IfExists `json:"if_exists,omitempty"`
	// Upload is the SHA-256, in hex, of the archive that the client uploaded.
	Upload string `json:"upload,omitempty"`
	// Commit is the one that the uploaded checkout was at, and Dirty says that its files differed from it.
	Commit string `json:"commit,omitempty"`
	Dirty  bool   `json:"dirty,omitempty"`
}

// InstanceSelector names an existing host by Name, by Hostname, or by Fleet and Instance. Histories hold it.
type InstanceSelector struct {
	Name     string `json:"name,omitempty"`
	Hostname string `json:"hostname,omitempty"`
	Fleet    string `json:"fleet,omitempty"`
	Instance *int   `json:"instance,omitempty"`
}

// UtilizationPolicy stops a run when one of its GPUs stays under a percentage for a whole window.
type UtilizationPolicy struct {
	MinGPUUtilization int      `json:"min_gpu_utilization"`
	TimeWindow        Duration `json:"time_window"`
}

// IfExists says what to do when a repo's path is already there and not empty.
type IfExists string

// The values of if_exists. Unset means IfExistsError.
const (
	IfExistsError IfExists = "error"
	IfExistsSkip  IfExists = "skip"
)

// IDE is the editor that a dev environment is opened with. Unset means plain SSH.
type IDE string

// The values of ide.
const (
	IDEVSCode   IDE = "vscode"
	IDECursor   IDE = "cursor"
	IDEWindsurf IDE = "windsurf"
	IDEZed      IDE = "zed"
)

// CreationPolicy says whether a run may cause a machine to be rented.
type CreationPolicy string

// The values of creation_policy. Unset means CreationReuseOrCreate.
const (
	CreationReuse         CreationPolicy = "reuse"
	CreationReuseOrCreate CreationPolicy = "reuse-or-create"
)

// StartupOrder says which nodes of a run start first. Histories hold it.
type StartupOrder string

// The values of startup_order. Unset means StartupAny.
const (
	StartupAny          StartupOrder = "any"
	StartupMasterFirst  StartupOrder = "master-first"
	StartupWorkersFirst StartupOrder = "workers-first"
)

// StopCriteria says when a run on several nodes is done. Histories hold it.
type StopCriteria string

// The values of stop_criteria. Unset means StopAllDone.
const (
	StopAllDone    StopCriteria = "all-done"
	StopMasterDone StopCriteria = "master-done"
)

// NodeGroups returns the groups of one replica in rank order, each with at least one node. A run
// without groups is one unnamed group, whose commands are init's in a dev environment.
func (r Run) NodeGroups() []Group {
	if len(r.Groups) == 0 {
		commands := r.Commands
		if r.Type == TypeDevEnvironment {
			commands = r.Init
		}
		return []Group{{Nodes: max(r.Nodes, 1), Resources: r.Resources, Commands: commands, Ports: r.Ports}}
	}
	groups := slices.Clone(r.Groups)
	for i := range groups {
		groups[i].Nodes = max(groups[i].Nodes, 1)
	}
	return groups
}

// NodeCount returns the number of ranks in one replica.
func (r Run) NodeCount() int {
	count := 0
	for _, group := range r.NodeGroups() {
		count += group.Nodes
	}
	return count
}

// ReplicaCount returns the least number of replicas, which is 1 for all but services.
func (r Run) ReplicaCount() int { return valueOr(r.Replicas.Min, 1) }

// MaxDurationOrDefault returns how long an attempt may run, by default Off.
func (r Run) MaxDurationOrDefault() Duration { return valueOr(r.MaxDuration, Off) }

// StopDurationOrDefault returns the time from SIGINT to SIGKILL, by default 5 minutes.
func (r Run) StopDurationOrDefault() Duration {
	return valueOr(r.StopDuration, Duration(5*time.Minute))
}

// IdleDurationOrDefault returns how long a machine rented for this run may idle, by default 5 minutes.
func (r Run) IdleDurationOrDefault() Duration {
	return valueOr(r.IdleDuration, Duration(5*time.Minute))
}

// InactivityDurationOrDefault returns how long a dev environment may go unused, by default Off.
func (r Run) InactivityDurationOrDefault() Duration { return valueOr(r.InactivityDuration, Off) }

// RentAfterOrDefault returns how long the run waits for existing machines before renting, by default 0.
func (r Run) RentAfterOrDefault() Duration { return valueOr(r.RentAfter, 0) }

// SingleBranchOrDefault reports whether a repo is cloned without its other branches: by default,
// in all but dev environments.
func (r Run) SingleBranchOrDefault() bool {
	return valueOr(r.SingleBranch, r.Type != TypeDevEnvironment)
}

// PreemptibleOrDefault reports whether other runs may interrupt this one: by default if it retries on interruption, unless
// it is a dev environment, whose unsaved work would be lost.
func (r Run) PreemptibleOrDefault() bool {
	return valueOr(r.Preemptible, r.Type != TypeDevEnvironment && r.Retry.Has(RetryInterruption))
}

// StartupOrderOrDefault returns the order in which nodes start, by default StartupAny.
func (r Run) StartupOrderOrDefault() StartupOrder { return cmp.Or(r.StartupOrder, StartupAny) }

// StopCriteriaOrDefault returns when the run is done, by default StopAllDone.
func (r Run) StopCriteriaOrDefault() StopCriteria { return cmp.Or(r.StopCriteria, StopAllDone) }
