package fit

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/spec"
)

// Describe says what is wrong with a host, in words that follow its name.
func (m Misfit) Describe(s *placement.Shape, g *placement.Group, h *placement.Host) string {
	switch {
	case m <= Unchecked:
		return m.describeChoice(h)
	case m <= belowOfferLimits:
		return m.describeSelector(s, h)
	case m > cannotLaunch:
		return launch.Obstacle(m - cannotLaunch).Describe(s)
	}
	return m.describeHardware(&g.Resources, h)
}

func (m Misfit) describeChoice(h *placement.Host) string {
	switch m {
	case FleetNotNamed:
		return "is in fleet " + h.Fleet + ", which is not among the run's fleets"
	case LocalAdminsOnly:
		return "is in the local fleet, which takes only server admins' runs"
	case localNotNamed:
		return "is in the local fleet, which is used only when named once there are other fleets"
	case NotCluster:
		return "is in fleet " + h.Fleet + ", which lacks placement: cluster"
	case HostNotNamed:
		return "is not among the run's instances"
	case excluded:
		return "is among the run's exclude_instances"
	}
	return "has not passed its check"
}

func (m Misfit) describeSelector(s *placement.Shape, h *placement.Host) string {
	outside := func(is, key string) string {
		if !h.Rented {
			return "is not rented, and the run sets " + key
		}
		return is + ", which is not among the run's " + key
	}
	switch m {
	case awayFromVolumes:
		return "is not in " + cmp.Or(s.VolumePlaces(), "a place") + ", where the run's volumes are"
	case otherVolume:
		if h.Volume.ID == "" {
			return "was rented without the run's volume"
		}
		return "was rented with volume " + h.Volume.Name + " at " + h.Volume.Path + ", which the run does not mount there"
	case wrongBackend:
		return outside("is from "+h.Backend, "backends")
	case wrongRegion:
		return outside("is in "+h.Region, "regions")
	case wrongZone:
		return outside("is in "+h.Zone, "availability_zones")
	case wrongType:
		return outside("is of type "+h.InstanceType, "instance_types")
	case wrongSpot:
		if h.Spot {
			return "is a spot machine, which the run's spot_policy rules out"
		}
		return "is an on-demand machine, which the run's spot_policy rules out"
	case tooExpensive:
		return "costs " + phrase.Dollars(h.Price) + " an hour, above the run's max_price of " + phrase.Dollars(s.Selector.MaxPrice)
	}
	return "is below the run's min_reliability, min_score, min_download_mbps or min_cuda"
}

func (m Misfit) describeHardware(r *spec.Resources, h *placement.Host) string {
	short := func(has, needs string) string { return "has " + has + ", and the run needs " + needs }
	switch m {
	case wrongArch:
		return short(cmp.Or(h.Arch, string(spec.ArchX86))+" CPUs", string(r.CPU.Arch))
	case fewGPUs:
		return short(phrase.Count(h.GPUs, "GPU"), strconv.Itoa(max(r.GPU.Count.MinOr(0), 1)))
	case wrongGPU:
		if Allows(r.GPU.Name, h.GPUName) {
			return short(h.GPUVendor+" GPUs", string(r.GPU.Vendor))
		}
		return short(h.GPUName+" GPUs", strings.Join(r.GPU.Name, " or "))
	case smallGPU:
		if each := float64(r.GPU.Memory.MinOr(0)); each > h.GPUMemoryGB {
			return short("GPUs of "+phrase.Gigabytes(h.GPUMemoryGB), phrase.Gigabytes(each))
		}
		return short("GPUs of "+phrase.Gigabytes(h.GPUMemoryGB), phrase.Gigabytes(float64(r.GPU.TotalMemory.MinOr(0)))+" in total")
	case oldGPU:
		if h.ComputeCapability == 0 {
			return short("GPUs of unknown compute capability", phrase.Number(r.GPU.ComputeCapability))
		}
		return short("GPUs of compute capability "+phrase.Number(h.ComputeCapability), phrase.Number(r.GPU.ComputeCapability))
	case severalSlices:
		return "has MIG slices, of which a run gets several only if it names their model, " + h.GPUName
	case fewCPUs:
		return short(phrase.Count(h.CPUs, "CPU"), strconv.Itoa(r.CPU.Count.MinOr(0)))
	case littleMemory:
		return short(phrase.Gigabytes(h.MemoryGB)+" of memory", phrase.Gigabytes(float64(r.Memory.MinOr(0))))
	}
	return short(phrase.Gigabytes(h.DiskGB)+" of disk", phrase.Gigabytes(float64(r.Disk.Size.MinOr(0))))
}

// Advice says what to change when this is the nearest that any host came.
func (m Misfit) Advice() string {
	switch {
	case m == Unchecked:
		return "See berth fleet for what it lacks."
	case m == awayFromVolumes, m == otherVolume:
		return "Let it rent a machine."
	case m <= belowOfferLimits:
		return "Loosen that key."
	case m > cannotLaunch:
		return launch.Obstacle(m - cannotLaunch).Advice()
	case m == fewGPUs:
		return "Ask for fewer GPUs a node, or add a fleet that has more."
	}
	return "Ask for other resources, or add a fleet that has them."
}
