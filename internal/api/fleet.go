package api

import (
	"encoding/json"
	"slices"
	"time"
)

// Fleet is a set of instances.
type Fleet struct {
	Name string `json:"name"`
	// Owner is set on another project's fleet that a pool shares. Its Name is then OWNER/NAME, and it cannot be changed.
	Owner     string    `json:"owner,omitempty"`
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
		if block.Taken() {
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

// RunIDs lists the project's own runs that hold blocks, each once.
func (i Instance) RunIDs() (ids []string) {
	for _, block := range i.Blocks {
		if block.RunID != "" && !slices.Contains(ids, block.RunID) {
			ids = append(ids, block.RunID)
		}
	}
	return ids
}

// Block is an equal share of an instance. RunID, Run and User name its holder, and are empty while it is free.
// Another project's run has only Run, which is its RunOf.
type Block struct {
	Number int    `json:"number"`
	RunID  string `json:"run_id,omitempty"`
	Run    string `json:"run,omitempty"`
	User   string `json:"user,omitempty"`
}

// Taken reports whether a run of any project holds the block.
func (b Block) Taken() bool { return b.Run != "" || b.RunID != "" }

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

// Stray is a machine that carries this installation's ID but that no instance records.
type Stray struct {
	Backend   string    `json:"backend"`
	MachineID string    `json:"machine_id"`
	Name      string    `json:"name"`
	Price     float64   `json:"price"`
	SeenAt    time.Time `json:"seen_at"`
}
