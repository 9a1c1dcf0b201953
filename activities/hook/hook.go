// Package hook defines what custom activities receive and return. Each type is plain JSON, so a
// worker in any Temporal SDK can serve a hook. Payloads carry the names of env variables and
// references to secrets, never their values. A hook may be called more than once for one event.
package hook

import (
	"encoding/json"
	"time"
)

// Run describes the run that a hook is called for. Histories hold it.
type Run struct {
	ID          string    `json:"id"`
	Project     string    `json:"project"`
	Name        string    `json:"name"`
	Type        string    `json:"type"`
	User        string    `json:"user"`
	Priority    int       `json:"priority"`
	SubmittedAt time.Time `json:"submitted_at"`
	// Config is the canonical form of the run's configuration, in which an env value is null
	// unless it is one reference to a secret. It unmarshals into a spec.Run.
	Config json.RawMessage `json:"config"`
}

// AdmitInput is sent before a run joins the queue, and before a re-applied configuration takes effect.
type AdmitInput struct {
	Run Run `json:"run"`
}

// AdmitResult is an admit hook's verdict. The zero value admits the run as it is.
type AdmitResult struct {
	// Refuse, if not empty, turns the run away, and is shown to its owner.
	Refuse string `json:"refuse,omitempty"`
	// Amend replaces top-level keys of the configuration, in any spelling that a file may use.
	// A null removes the key. The exception is env, a map that is merged into the run's, and in which
	// a null leaves a variable as it is. The result is validated again.
	Amend map[string]json.RawMessage `json:"amend,omitempty"`
}

// BeforeStartInput is sent when an attempt has its blocks and is about to start.
type BeforeStartInput struct {
	Run     Run `json:"run"`
	Replica int `json:"replica"`
	Attempt int `json:"attempt"`
	// Instances names the machine of each rank.
	Instances []string `json:"instances"`
}

// BeforeStartResult is what a before_start hook adds to an attempt.
type BeforeStartResult struct {
	// Env is added to every job's environment. It is stored in the workflow's history, so it must hold no secret.
	Env map[string]string `json:"env,omitempty"`
}

// AfterFinishInput is sent once a run has ended and has given back its blocks.
type AfterFinishInput struct {
	Run Run `json:"run"`
	// Status is done, failed or terminated.
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
	// Attempts counts those that were started.
	Attempts int `json:"attempts"`
}
