package api

import (
	"encoding/json"
	"slices"
	"time"
)

// Fleet is a set of instances.
type Fleet struct {
	Name      string    `json:"name"`
	Kind      FleetKind `json:"kind"`
	CreatedAt time.Time `json:"created_at"`
	// Deleting is set on a deleted fleet that still has machines to give back.
	Deleting bool `json:"deleting"`
	// Instances leaves out those that are terminated.
	Instances []Instance `json:"instances"`
	// Config is the canonical form without env values or keys.
	Config json.RawMessage `json:"config"`
}

// Settled reports whether no instance is still being provisioned or terminated.
func (f Fleet) Settled() bool {
	for _, instance := range f.Instances {
		if instance.Status == InstanceProvisioning || instance.Status == InstanceTerminating {
			return false
		}
	}
	return true
}

// Instance is one machine.
type Instance struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Number int    `json:"number"`
	// Status is idle or busy, never ready, on a machine that can take jobs.
	Status  InstanceStatus `json:"status"`
	Message string         `json:"message"`
	Drained bool           `json:"drained"`
	// Evicting is set from a drain that interrupts the instance's runs until the last has let go.
	Evicting    bool        `json:"evicting,omitempty"`
	Health      Health      `json:"health"`
	Maintenance Maintenance `json:"maintenance,omitzero"`
	Hostname    string      `json:"hostname"`
	InternalIP  string      `json:"internal_ip,omitempty"`
	CPUs        int         `json:"cpus"`
	MemoryGB    float64     `json:"memory"`
	DiskGB      float64     `json:"disk"`
	GPUName     string      `json:"gpu_name"`
	GPUCount    int         `json:"gpu_count"`
	GPUMemoryGB float64     `json:"gpu_memory"`
	// Blocks is empty until the machine has been inspected.
	Blocks []Block `json:"blocks"`
	// Backend, Region, InstanceType, Spot and Price describe a rented machine.
	Backend      string    `json:"backend,omitempty"`
	Region       string    `json:"region,omitempty"`
	InstanceType string    `json:"instance_type,omitempty"`
	Spot         bool      `json:"spot"`
	Price        float64   `json:"price"`
	CreatedAt    time.Time `json:"created_at"`
	WorkflowID   string    `json:"workflow_id"`
}

// BusyBlocks counts the blocks that a run holds.
func (i Instance) BusyBlocks() int {
	busy := 0
	for _, block := range i.Blocks {
		if block.RunID != "" {
			busy++
		}
	}
	return busy
}

// InService reports whether a block can take jobs.
func (i Instance) InService(block int) bool {
	return (i.Status == InstanceIdle || i.Status == InstanceBusy) && !i.Drained &&
		i.Health.Status != Unhealthy && !slices.Contains(i.Health.BadBlocks, block)
}

// RunIDs lists the runs that hold blocks, each once.
func (i Instance) RunIDs() (ids []string) {
	for _, block := range i.Blocks {
		if block.RunID != "" && !slices.Contains(ids, block.RunID) {
			ids = append(ids, block.RunID)
		}
	}
	return ids
}

// Block is an equal share of an instance. RunID, Run and User name its holder, and are empty while it is free.
type Block struct {
	Number int    `json:"number"`
	RunID  string `json:"run_id,omitempty"`
	Run    string `json:"run,omitempty"`
	User   string `json:"user,omitempty"`
}

// InstanceRequest is the optional body of drain, undrain, trust and accept.
type InstanceRequest struct {
	// Instance is an instance's name; empty means every instance of the fleet.
	Instance string `json:"instance,omitempty"`
	// Evict makes a drain interrupt the jobs that are running.
	Evict bool `json:"evict,omitempty"`
	// GPU limits a drain or an undrain to one GPU of the instance, counted from 0.
	GPU    *int   `json:"gpu,omitempty"`
	Reason string `json:"reason,omitempty"`
	// At and Until make a drain a maintenance window. Without At it begins now, and without Until it does not end.
	At    time.Time `json:"at,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Timeline shows which run held which blocks between two times.
type Timeline struct {
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
	Lanes []Lane    `json:"lanes"`
	// Truncated is set when the oldest spans or downtimes were left out.
	Truncated bool `json:"truncated"`
}

// Lane is one instance's part of a timeline.
type Lane struct {
	Fleet    string `json:"fleet"`
	Instance string `json:"instance"`
	Blocks   int    `json:"blocks"`
	Spans    []Span `json:"spans"`
	// Downtimes are in order of start, as Spans are.
	Downtimes []Downtime `json:"downtimes"`
}

// DowntimeKind says why an instance took no new jobs. Clients should expect new ones.
type DowntimeKind string

// The kinds of downtime. In an outage the instance was unreachable or had failed.
const (
	DowntimeOutage    DowntimeKind = "outage"
	DowntimeDrained   DowntimeKind = "drained"
	DowntimeDegraded  DowntimeKind = "degraded"
	DowntimeUnhealthy DowntimeKind = "unhealthy"
)

// Downtime is a stretch of time in which an instance took no new jobs. End is zero while it lasts.
type Downtime struct {
	Kind    DowntimeKind `json:"kind"`
	Message string       `json:"message"`
	// Blocks are those that a degraded instance had set aside.
	Blocks []int     `json:"blocks,omitempty"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end,omitzero"`
}

// Span is one job's hold on blocks. End is zero while it lasts.
type Span struct {
	RunID  string    `json:"run_id"`
	Run    string    `json:"run"`
	User   string    `json:"user"`
	Status JobStatus `json:"status"`
	Blocks []int     `json:"blocks"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end,omitzero"`
}

// Stray is a machine that carries this installation's ID but that no instance records.
type Stray struct {
	Backend   string    `json:"backend"`
	MachineID string    `json:"machine_id"`
	Name      string    `json:"name"`
	Price     float64   `json:"price"`
	SeenAt    time.Time `json:"seen_at"`
}
