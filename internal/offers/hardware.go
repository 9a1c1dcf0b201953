package offers

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/gpu"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/spec"
)

// What dstack asks of a machine when nothing is stated.
const (
	defaultCPUs             = 2
	defaultMemory spec.Size = 8
	defaultDisk   spec.Size = 100
)

func gpuOf(r spec.Resources) spec.GPU { return *cmp.Or(r.GPU, &spec.GPU{}) }

// least is the higher of two ranges' minimums, or else the default, kept within their maximums.
func least[T int | spec.Size](a, b spec.Range[T], fallback T) T {
	if a.Min == nil && b.Min == nil {
		return min(fallback, a.MaxOr(fallback), b.MaxOr(fallback))
	}
	return max(a.MinOr(0), b.MinOr(0))
}

func (req *requirement) leastCPUs() int {
	return least(req.job.CPU.Count, req.machine.CPU.Count, defaultCPUs)
}

func (req *requirement) leastMemory() float64 {
	return float64(least(req.job.Memory, req.machine.Memory, defaultMemory))
}

func (req *requirement) leastDisk() float64 {
	return float64(least(req.job.Disk.Size, req.machine.Disk.Size, defaultDisk))
}

// settle fills in what the provider leaves unsaid or leaves to the buyer.
func (req *requirement) settle(o backend.Offer) backend.Offer {
	o.Arch = cmp.Or(o.Arch, string(spec.ArchX86))
	o.CPUs, o.MemoryGB = cmp.Or(o.CPUs, req.leastCPUs()), cmp.Or(o.MemoryGB, req.leastMemory())
	if o.GPUCount > 0 {
		o.GPUVendor = cmp.Or(o.GPUVendor, gpu.Vendor(o.GPUName))
		o.GPUName = gpu.Name(o.GPUName)
		o.ComputeCapability = cmp.Or(o.ComputeCapability, gpu.ComputeCapability(o.GPUName))
	}
	if disk := min(math.Ceil(req.leastDisk()), o.MaxDiskGB); disk > o.DiskGB {
		o.Price, o.DiskGB = o.Price+(disk-o.DiskGB)*o.DiskPrice, disk
	}
	o.DiskGB = cmp.Or(o.DiskGB, req.leastDisk())
	o.Price = math.Round(o.Price*1e6) / 1e6
	o.CUDA = req.settleCUDA(o)
	return o
}

// fits holds an offer to maximums as well as minimums: unlike a machine that the team has, a larger one costs more.
func (req *requirement) fits(o backend.Offer, blocks int) bool {
	if !req.meetsDefaults(o) || o.DiskGB+slack < req.leastDisk() || !partFits(req.machine, o, 1, 1) {
		return false
	}
	for taken := 1; taken <= blocks; taken++ {
		if partFits(req.job, o, taken, blocks) {
			return true
		}
	}
	return false
}

// meetsDefaults applies what goes without saying where neither the run nor the fleet says otherwise.
func (req *requirement) meetsDefaults(o backend.Offer) bool {
	if req.job.CPU.Count.IsZero() && req.machine.CPU.Count.IsZero() && o.CPUs < defaultCPUs ||
		req.job.Memory.IsZero() && req.machine.Memory.IsZero() && o.MemoryGB < float64(defaultMemory) {
		return false
	}
	job, machine := gpuOf(req.job), gpuOf(req.machine)
	typeNamed := slices.ContainsFunc(req.selectors[:], func(s spec.CloudSelector) bool { return len(s.InstanceTypes) > 0 })
	if typeNamed || len(job.Name)+len(machine.Name) > 0 {
		return true
	}
	// Most images are for x86 alone, and the default image is for NVIDIA's GPUs.
	archOK := o.Arch == string(spec.ArchX86) || req.job.CPU.Arch != "" || req.machine.CPU.Arch != ""
	vendorOK := o.GPUCount == 0 || o.GPUVendor == string(spec.VendorNVIDIA) || job.Vendor != "" || machine.Vendor != "" ||
		req.shape.Runtime.Image != "" || req.fleet.DefaultImage != ""
	return archOK && vendorOK
}

// partFits reports whether taken of a machine's blocks are within every stated range.
func partFits(r spec.Resources, o backend.Offer, taken, blocks int) bool {
	part := float64(taken) / float64(blocks)
	return (r.CPU.Arch == "" || string(r.CPU.Arch) == o.Arch) &&
		r.CPU.Count.Contains(o.CPUs*taken/blocks) && within(r.Memory, o.MemoryGB*part) && gpusFit(gpuOf(r), o, o.GPUCount*taken/blocks)
}

func gpusFit(g spec.GPU, o backend.Offer, count int) bool {
	if !g.Count.Contains(count) || !within(g.TotalMemory, o.GPUMemoryGB*float64(count)) {
		return false
	}
	return count == 0 || (g.Vendor == "" || strings.EqualFold(string(g.Vendor), o.GPUVendor)) && fit.Allows(g.Name, o.GPUName) &&
		within(g.Memory, o.GPUMemoryGB) && o.ComputeCapability >= g.ComputeCapability
}

func within(r spec.Range[spec.Size], gb float64) bool {
	return float64(r.MinOr(0)) <= gb+slack && (r.Max == nil || gb <= float64(*r.Max)+slack)
}
