package placement

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/berth-run/berth/spec"
)

const hostAccessText = "forbids privileged, docker, host volumes and repo URLs other than HTTP(S) (allow_host_access: false)"

// nearness is higher for a host that passed more of the checks. The software is checked last.
func (m misfit) nearness() int {
	if m >= hostAccess && m <= noNVCC {
		return int(m + smallDisk)
	}
	return int(m)
}

// describe says what is wrong with a host, in words that follow its name.
func (m misfit) describe(s *Shape, g *Group, h *Host) string {
	switch {
	case m <= unchecked:
		return m.describeChoice(h)
	case m <= belowOfferLimits:
		return m.describeSelector(s, h)
	case m <= noNVCC:
		return m.describeRuntime(s)
	}
	return m.describeHardware(&g.Resources, h)
}

func (m misfit) describeChoice(h *Host) string {
	switch m {
	case fleetNotNamed:
		return "is in fleet " + h.Fleet + ", which is not among the run's fleets"
	case localAdminsOnly:
		return "is in the local fleet, which takes only server admins' runs"
	case localNotNamed:
		return "is in the local fleet, which is used only when named once there are other fleets"
	case notCluster:
		return "is in fleet " + h.Fleet + ", which lacks placement: cluster"
	case hostNotNamed:
		return "is not among the run's instances"
	}
	return "has not passed its check"
}

func (m misfit) describeSelector(s *Shape, h *Host) string {
	outside := func(is, key string) string {
		if !h.Rented {
			return "is not rented, and the run sets " + key
		}
		return is + ", which is not among the run's " + key
	}
	switch m {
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
	case tooDear:
		return "costs " + dollars(h.Price) + " an hour, above the run's max_price of " + dollars(s.Selector.MaxPrice)
	}
	return "is below the run's min_reliability, min_score, min_download_mbps or min_cuda"
}

func (m misfit) describeRuntime(s *Shape) string {
	switch m {
	case hostAccess:
		return "is in a fleet that " + hostAccessText
	case needsImage:
		return "is in a fleet that forbids running directly on the host (allow_host_access: false)"
	case needsContainer:
		return "would run it outside a container, which cannot give its user or move a volume to another path"
	case sharedContainer:
		return "is a rented container, which cannot keep its jobs apart (allow_host_access: false)"
	case onlyRoot:
		return "is a rented container, which runs jobs only as root"
	case needsCommands:
		return "is a rented container, which does not run its image's own entrypoint"
	case noBridge:
		return "has no Docker bridge, and its fleet keeps jobs off the host's network (allow_host_access: false)"
	case isContainer:
		return "is a rented container, which cannot give privileged, docker or host volumes"
	case otherImage:
		return "is a rented container of another image"
	case noPython:
		return "has neither Docker nor Python " + s.Runtime.Python
	case noNVCC:
		return "has neither Docker nor nvcc"
	}
	return "has no Docker, which the run's container needs"
}

func (m misfit) describeHardware(r *spec.Resources, h *Host) string {
	short := func(has, needs string) string { return "has " + has + ", and the run needs " + needs }
	switch m {
	case wrongArch:
		return short(cmp.Or(h.Arch, string(spec.ArchX86))+" CPUs", string(r.CPU.Arch))
	case fewGPUs:
		return short(count(h.GPUs, "GPU"), strconv.Itoa(max(r.GPU.Count.MinOr(0), 1)))
	case wrongGPU:
		if Allows(r.GPU.Name, h.GPUName) {
			return short(h.GPUVendor+" GPUs", string(r.GPU.Vendor))
		}
		return short(h.GPUName+" GPUs", strings.Join(r.GPU.Name, " or "))
	case smallGPU:
		if each := float64(r.GPU.Memory.MinOr(0)); each > h.GPUMemoryGB {
			return short("GPUs of "+gigabytes(h.GPUMemoryGB), gigabytes(each))
		}
		return short("GPUs of "+gigabytes(h.GPUMemoryGB), gigabytes(float64(r.GPU.TotalMemory.MinOr(0)))+" in total")
	case oldGPU:
		if h.ComputeCapability == 0 {
			return short("GPUs of unknown compute capability", number(r.GPU.ComputeCapability))
		}
		return short("GPUs of compute capability "+number(h.ComputeCapability), number(r.GPU.ComputeCapability))
	case fewCPUs:
		return short(count(h.CPUs, "CPU"), strconv.Itoa(r.CPU.Count.MinOr(0)))
	case littleMemory:
		return short(gigabytes(h.MemoryGB)+" of memory", gigabytes(float64(r.Memory.MinOr(0))))
	}
	return short(gigabytes(h.DiskGB)+" of disk", gigabytes(float64(r.Disk.Size.MinOr(0))))
}

// advice says what to change when this is the nearest that any host came.
func (m misfit) advice() string {
	switch {
	case m == unchecked:
		return "See berth fleet for what it lacks."
	case m <= belowOfferLimits:
		return "Loosen that key."
	case m == needsImage, m == needsContainer:
		return "Give the run an image, or the fleet a default_image."
	case m == hostAccess, m == isContainer:
		return "Drop those keys, or use another fleet."
	case m == sharedContainer:
		return "Use a backend that rents virtual machines, or another fleet."
	case m == onlyRoot:
		return "Drop user, or use another fleet."
	case m == needsCommands:
		return "Give the run commands or an entrypoint."
	case m == noBridge:
		return "Turn on Docker's default bridge, and apply the fleet again."
	case m == otherImage:
		return "Use that image, or let the run rent."
	case m <= noNVCC:
		return "Install what is missing and apply the fleet again, or change the run's image, python or nvcc."
	case m == fewGPUs:
		return "Ask for fewer GPUs a node, or add a fleet that has more."
	}
	return "Ask for other resources, or add a fleet that has them."
}

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func gigabytes(size float64) string {
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + "GB"
}
