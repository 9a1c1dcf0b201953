package inventory

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Hardware is what the planner counts on. For a rented machine that is its offer's, which detection only confirms.
func Hardware(i store.Instance) placement.Hardware {
	if i.Rented() {
		return i.Rental.V.Host.Hardware
	}
	facts := i.Facts.V
	hardware := placement.Hardware{
		Arch: string(facts.Arch), CPUs: facts.CPUs, MemoryGB: float64(facts.MemoryMiB) / 1024, DiskGB: float64(facts.DiskMiB) / 1024,
		GPUs: len(facts.GPUs),
	}
	for n, gpu := range facts.GPUs { // only a host that joined under v0.1.0 can mix models, and counts as its smallest
		if n == 0 || gpu.MemoryGB < hardware.GPUMemoryGB {
			hardware.GPUVendor, hardware.GPUName, hardware.GPUMemoryGB = string(gpu.Vendor), gpu.Name, gpu.MemoryGB
			hardware.ComputeCapability, _ = strconv.ParseFloat(gpu.ComputeCapability, 64) // zero is unknown
		}
	}
	return hardware
}

// Host is the instance as its broker is told of it.
func Host(i store.Instance) wire.HostUpdate {
	update := wire.HostUpdate{Gone: i.Status == api.InstanceTerminated, Evict: i.Evicting}
	h, facts := &update.Host, i.Facts.V
	if i.Rented() {
		*h, update.Avoid = i.Rental.V.Host, i.Rental.V.Avoid
		h.Collecting, h.Zone = i.Collecting, cmp.Or(h.Zone, i.Rental.V.Zone)
	} else {
		h.Hardware, h.Blocks = Hardware(i), i.Blocks
		h.Docker = facts.Docker && (len(facts.GPUs) == 0 || facts.DockerGPU)
	}
	if facts.CPUs > 0 && !h.Container {
		h.Bridge, h.Pythons, h.NVCC, h.Images = facts.DockerBridge, facts.Pythons, facts.NVCC, i.Images.V
	}
	h.ID, h.Version, h.Name, h.Hostname, h.Fleet, h.Index = i.ID, i.Version, i.Name, i.Hostname, i.Fleet, i.Number
	health := i.Health()
	if h.ClosesAt = i.Maintenance.V.At; health.Status != api.Healthy {
		h.Health = placement.Health{
			Message: shorten(health.Message), BadBlocks: health.BadBlocks, StopGPUs: health.StopGPUs, DockerDown: health.DockerDown, OnTrial: health.OnTrial,
		}
		if message := i.Condition.V.ForGuests().Summary(i.Layout(), time.Time{}).Message; message != health.Message {
			h.Health.ForGuests = shorten(message)
		}
	}
	switch {
	case i.Leaving():
		h.Status = placement.Retiring
	case i.Status == api.InstanceFailed, i.ShownStatus() == api.InstanceFailed && !i.Rented():
		h.Status = placement.Failed
	case i.Status == api.InstanceUnreachable:
		h.Status = placement.Unreachable
	case i.Status == api.InstanceProvisioning:
		h.Status = placement.Booting
	case i.Drained:
		h.Status = placement.Draining
	case health.Status == api.Unhealthy:
		h.Status = placement.Unhealthy
	default:
		h.Status = placement.Ready
	}
	return update
}

// shorten bounds a message, since the broker's state could hold one for every host.
func shorten(message string) string {
	const limit = 200
	if len(message) <= limit {
		return message
	}
	return strings.ToValidUTF8(message[:limit], "") + "…"
}
