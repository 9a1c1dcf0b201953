package wire

import (
	"encoding/json"
	"time"

	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/spec"
)

// HookPoint is when a hook is called.
type HookPoint string

// The points in a run's life at which hooks are called.
const (
	Admit       HookPoint = "admit"
	BeforeStart HookPoint = "before_start"
	AfterFinish HookPoint = "after_finish"
)

// OnFailure says what becomes of a run whose hook fails or times out.
type OnFailure string

// The choices of on_failure.
const (
	Block  OnFailure = "block"
	Ignore OnFailure = "ignore"
)

// Hook is a custom activity from server.yml. A run keeps the hooks that it was submitted under.
type Hook struct {
	Point     HookPoint     `json:"point"`
	Activity  string        `json:"activity"`
	TaskQueue string        `json:"task_queue"`
	Timeout   spec.Duration `json:"timeout"`
	OnFailure OnFailure     `json:"on_failure"`
	// Projects limits the hook to those named. Empty means all.
	Projects []string `json:"projects,omitempty"`
}

// DefaultHookTimeout applies to a hook that states none.
const DefaultHookTimeout = 30 * time.Second

// The activities that serve hooks.
const (
	DescribeRun Activity[RevisionRef, hook.Run] = "DescribeRun"
	AmendRun    Activity[Amendment, Amended]    = "AmendRun"
	// StoreHookEnv keeps what before_start hooks added for the jobs that are next started on a lease.
	StoreHookEnv Activity[HookEnv, None] = "StoreHookEnv"
)

// HookEnv is the input of StoreHookEnv.
type HookEnv struct {
	RunID string            `json:"run_id"`
	Lease int64             `json:"lease"`
	Env   map[string]string `json:"env,omitempty"`
}

// RevisionRef names one revision of a run's configuration.
type RevisionRef struct {
	RunID    string `json:"run_id"`
	Revision int    `json:"revision"`
}

// Amendment is an admit hook's change to a revision.
type Amendment struct {
	RevisionRef
	Keys map[string]json.RawMessage `json:"keys"`
}

// Amended is the result of an Amendment.
type Amended struct {
	// Invalid says what is wrong with the amended configuration, which was then not stored.
	Invalid  string   `json:"invalid,omitempty"`
	Terms    Terms    `json:"terms,omitzero"`
	Priority Priority `json:"priority,omitzero"`
}
