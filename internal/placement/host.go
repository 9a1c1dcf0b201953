package placement

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/placement/phrase"
)

// Status is where a host is in its life. Only a ready host takes new leases.
type Status string

// The statuses of a host.
const (
	Booting     Status = "booting"
	Ready       Status = "ready"
	Unreachable Status = "unreachable"
	Draining    Status = "draining"
	// Unhealthy answers, but has a finding that keeps every job off it.
	Unhealthy Status = "unhealthy"
	// Failed is a host that did not pass its check.
	Failed Status = "failed"
	// Retiring is being given back, and counts against its fleet's limits until it is removed.
	Retiring Status = "retiring"
)

// Hardware is what a whole machine has.
type Hardware struct {
	// Arch is "x86" or "arm".
	Arch     string  `json:"arch,omitempty"`
	CPUs     int     `json:"cpus,omitempty"`
	MemoryGB float64 `json:"memory,omitempty"`
	DiskGB   float64 `json:"disk,omitempty"`

	GPUs      int    `json:"gpus,omitempty"`
	GPUVendor string `json:"gpu_vendor,omitempty"`
	GPUName   string `json:"gpu_name,omitempty"`
	// GPUMemoryGB is the memory of each GPU.
	GPUMemoryGB float64 `json:"gpu_memory,omitempty"`
	// ComputeCapability is zero where unknown, which meets no minimum.
	ComputeCapability float64 `json:"compute_capability,omitempty"`
}

// Health is what keeps some jobs off a host. The zero value keeps none off.
type Health struct {
	// Message names the findings.
	Message string `json:"message,omitempty"`
	// ForGuests is set if other projects of a pool may not read all of Message.
	ForGuests string `json:"for_guests,omitempty"`
	BadBlocks []int  `json:"bad_blocks,omitempty"`
	// StopGPUs are those whose jobs must be interrupted.
	StopGPUs   []int `json:"stop_gpus,omitempty"`
	DockerDown bool  `json:"docker_down,omitempty"`
	// OnTrial means that it takes one lease at a time.
	OnTrial bool `json:"on_trial,omitempty"`
}

// IsBad reports whether a block is set aside.
func (h *Health) IsBad(block int) bool { return slices.Contains(h.BadBlocks, block) }

// Stops reports whether a node has a GPU whose job must be interrupted.
func (h *Health) Stops(n Node) bool {
	return slices.ContainsFunc(n.GPUs, func(gpu int) bool { return slices.Contains(h.StopGPUs, gpu) })
}

// Host is one machine of a fleet.
type Host struct {
	ID string `json:"id"`
	// Version is that of its row in SQL, so that the broker can ignore a late message.
	Version  int64  `json:"version,omitempty"`
	Name     string `json:"name,omitempty"`
	Hostname string `json:"hostname,omitempty"`
	Fleet    string `json:"fleet"`
	// Index is its number in the fleet.
	Index  int    `json:"index,omitempty"`
	Status Status `json:"status"`

	// Hardware of a rented host must never be less than its quote's, or the run that it was rented for
	// would rent again.
	Hardware
	// Blocks comes from BlockCount. It is zero while the hardware is unknown.
	Blocks int `json:"blocks,omitempty"`

	Docker bool `json:"docker,omitempty"`
	// Bridge means that its Docker can give a container a network of its own.
	Bridge bool `json:"bridge,omitempty"`
	// Pythons are the versions, such as "3.12", for which it can make a virtual environment.
	Pythons []string `json:"pythons,omitempty"`
	NVCC    bool     `json:"nvcc,omitempty"`
	// Images are the last that its Docker was seen to have.
	Images []ImageKey `json:"images,omitempty"`

	Health Health `json:"health,omitzero"`
	// ClosesAt is when its maintenance window begins.
	ClosesAt time.Time `json:"closes_at,omitzero"`

	Rented       bool   `json:"rented,omitempty"`
	Backend      string `json:"backend,omitempty"`
	Region       string `json:"region,omitempty"`
	Zone         string `json:"zone,omitempty"`
	InstanceType string `json:"instance_type,omitempty"`
	Spot         bool   `json:"spot,omitempty"`
	// Price is dollars an hour.
	Price float64 `json:"price,omitempty"`
	// Reliability, Score, DownloadMbps and CUDA are the offer's, and zero where it gave none.
	Reliability  float64 `json:"reliability,omitempty"`
	Score        float64 `json:"score,omitempty"`
	DownloadMbps float64 `json:"download_mbps,omitempty"`
	CUDA         string  `json:"cuda,omitempty"`
	// Container marks a rented container, whose image is the machine.
	Container bool `json:"container,omitempty"`

	// Collecting marks a rented machine that has the only copy of a job's outputs or checkpoint, and so is not idle.
	Collecting bool `json:"collecting,omitempty"`

	// The planner fills in the next five fields of a Rental's hosts. Keep them when updating the host.

	// Image identifies what a Container runs.
	Image string `json:"image,omitempty"`
	// Volume is the network volume that it has, if any.
	Volume NetworkMount `json:"volume,omitzero"`
	// OfferKey is the offer that it was rented from.
	OfferKey string `json:"offer,omitempty"`
	// Gang is the gang that it was rented for, if any.
	Gang Key `json:"gang,omitzero"`
	// IdleDuration is that of the run it was rented for. The shorter of it and the fleet's applies.
	IdleDuration time.Duration `json:"idle_duration,omitempty"`

	// IdleSince is kept by the State: when it became ready, or last lost a lease or stopped Collecting.
	IdleSince time.Time `json:"idle_since,omitzero"`
}

// FindingsFor is what a project may be told of the host's health.
func (h *Host) FindingsFor(project string) string {
	if owner, _ := SplitFleet(h.Fleet); owner != "" && owner != project {
		return cmp.Or(h.Health.ForGuests, h.Health.Message)
	}
	return h.Health.Message
}

// Compare orders hosts by fleet and number.
func (h *Host) Compare(other *Host) int {
	return cmp.Or(cmp.Compare(h.Fleet, other.Fleet), cmp.Compare(h.Index, other.Index), cmp.Compare(h.ID, other.ID))
}

// AutoBlocks is blocks: auto.
const AutoBlocks = -1

// BlockCount is how many blocks a machine is split into. Zero asked for means one.
func BlockCount(asked int, machine Hardware) (int, error) {
	switch {
	case asked == AutoBlocks && machine.GPUs > 0:
		return machine.GPUs, nil
	case asked == AutoBlocks:
		return max(machine.CPUs, 1), nil
	case asked <= 1:
		return 1, nil
	case machine.GPUs%asked != 0:
		return 0, errors.New("blocks: " + strconv.Itoa(asked) + " does not divide the machine's " +
			phrase.Count(machine.GPUs, "GPU") + "; use " + divisors(machine.GPUs) + " or auto")
	}
	return asked, nil
}

func divisors(n int) string {
	list := "1"
	for d := 2; d <= n; d++ {
		if n%d == 0 {
			list += ", " + strconv.Itoa(d)
		}
	}
	return list
}

// GPUsPerBlock is how many GPUs each of its blocks has.
func (h *Host) GPUsPerBlock() int { return h.GPUs / max(h.Blocks, 1) }
