package wire

import (
	"encoding/json"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// InstanceInput starts an instance's workflow, and is the input of its activities.
type InstanceInput struct {
	ID string `json:"id"`
}

// Refresh tells an instance's workflow that its row was changed from outside.
const Refresh Signal[None] = "refresh"

// The activities of an instance. Each does nothing unless the instance is at its stage, tells the
// broker how the instance stands, and returns its stage.
const (
	LoadInstance Activity[InstanceInput, Stage] = "LoadInstance"
	// ProvisionMachine rents the machine, and waits until it can be logged in to.
	ProvisionMachine Activity[InstanceInput, Stage] = "ProvisionMachine"
	// InspectHost pins the host's key and detects what it has.
	InspectHost Activity[InstanceInput, Stage] = "InspectHost"
	// MonitorHost probes a ready host until it stops answering.
	MonitorHost Activity[InstanceInput, Stage] = "MonitorHost"
	// ReviveHost waits for an unreachable host, and clears it of stale jobs.
	ReviveHost Activity[InstanceInput, Stage] = "ReviveHost"
	// Teardown deletes a rented machine, or lets go of the team's own.
	Teardown Activity[InstanceInput, Stage] = "Teardown"
)

// Stage is where an instance is in its life.
type Stage struct {
	Status  api.InstanceStatus `json:"status"`
	Rented  bool               `json:"rented,omitempty"`
	Message string             `json:"message,omitempty"`
}

// BackendCall is one call to a custom backend.
type BackendCall struct {
	TaskQueue string          `json:"task_queue"`
	Activity  string          `json:"activity"`
	Pickup    time.Duration   `json:"pickup"`
	Timeout   time.Duration   `json:"timeout"`
	Input     json.RawMessage `json:"input"`
}
