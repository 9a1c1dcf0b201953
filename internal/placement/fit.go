package placement

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/gpu"
	"github.com/berth-run/berth/spec"
)

// misfit is why a fleet or host could not take a node even if it were idle.
type misfit uint8

const (
	fits misfit = iota

	fleetNotNamed
	localAdminsOnly
	localNotNamed
	notCluster

	hostNotNamed
	unchecked
	wrongBackend
	wrongRegion
	wrongZone
	wrongType
	wrongSpot
	tooDear
	belowOfferLimits

	hostAccess
	needsImage
	needsContainer
	sharedContainer
	isContainer
	onlyRoot
	needsCommands
	otherImage
	noDocker
	noBridge
	noPython
	noNVCC

	wrongArch
	fewGPUs
	wrongGPU
	smallGPU
	oldGPU
	fewCPUs
	littleMemory
	smallDisk
)

// slack forgives rounding when sums and shares of floats are compared.
const slack = 1e-9

// share is what a node takes of a host.
type share struct {
	blocks int
	// gpus is how many the job sees.
	gpus int
	// ports are those that it has to itself.
	ports []int
}

// fleetMisfit is why a shape may not use a fleet at all.
func fleetMisfit(s *Shape, f *Fleet, alone bool) misfit {
	named := slices.Contains(s.Fleets, f.Name)
	switch {
	case len(s.Fleets) > 0 && !named:
		return fleetNotNamed
	case f.Local && !s.Local:
		return localAdminsOnly
	case f.Local && !named && !alone && len(s.Instances) == 0:
		return localNotNamed
	case !f.Cluster && s.Nodes() > 1:
		return notCluster
	}
	return fits
}

// fit is the least that a node of a group would take of a host.
func fit(s *Shape, g *Group, h *Host, f *Fleet) (share, misfit) {
	if len(s.Instances) > 0 && !slices.ContainsFunc(s.Instances, h.isNamedBy) {
		return share{}, hostNotNamed
	}
	if why := selectorMisfit(s, h, f); why != fits {
		return share{}, why
	}
	if h.Blocks <= 0 {
		return share{}, unchecked
	}
	taken, why := hardwareFit(&g.Resources, h)
	if why != fits {
		return share{}, why
	}
	mode, why := modeOn(s, h, f)
	if why == fits && h.Container && h.Image != s.Runtime.imageIn(f) {
		why = otherImage
	}
	if len(g.Ports) > 0 && onHostNetwork(s, h, f, mode) {
		taken.ports = g.Ports
	}
	return taken, why
}

func (h *Host) isNamedBy(sel spec.InstanceSelector) bool {
	return (sel.Name == "" || sel.Name == h.Name) &&
		(sel.Hostname == "" || strings.EqualFold(sel.Hostname, h.Hostname)) &&
		(sel.Fleet == "" || sel.Fleet == h.Fleet) &&
		(sel.Instance == nil || *sel.Instance == h.Index)
}

// Allows reports whether a list of names, which is empty for any, has one.
func Allows(list []string, name string) bool {
	for _, allowed := range list {
		if strings.EqualFold(allowed, name) {
			return true
		}
	}
	return len(list) == 0
}

func selectorMisfit(s *Shape, h *Host, f *Fleet) misfit {
	sel := &s.Selector
	if !h.Rented {
		return ownHostMisfit(sel, f)
	}
	switch {
	case !Allows(sel.Backends, h.Backend):
		return wrongBackend
	case !Allows(sel.Regions, h.Region):
		return wrongRegion
	case h.Zone != "" && !Allows(sel.AvailabilityZones, h.Zone):
		return wrongZone
	case !Allows(sel.InstanceTypes, h.InstanceType):
		return wrongType
	case !spotPolicy(s, f).Allows(h.Spot):
		return wrongSpot
	case sel.MaxPrice > 0 && h.Price > sel.MaxPrice+slack:
		return tooDear
	case !meetsOfferLimits(s.Offers.For(h.Backend), h):
		return belowOfferLimits
	}
	return fits
}

// ownHostMisfit keeps a run that names a place in a cloud off the team's own hosts, which dstack calls
// the backend "remote". Limits on price and spot only concern what is rented.
func ownHostMisfit(sel *spec.CloudSelector, f *Fleet) misfit {
	if len(sel.Backends) > 0 {
		if Allows(sel.Backends, "remote") || Allows(sel.Backends, "ssh") || f.Local && Allows(sel.Backends, "local") {
			return fits
		}
		return wrongBackend
	}
	switch {
	case !Allows(sel.Regions, "remote"):
		return wrongRegion
	case len(sel.AvailabilityZones) > 0:
		return wrongZone
	case len(sel.InstanceTypes) > 0:
		return wrongType
	}
	return fits
}

// spotPolicy is the run's, or else the fleet's.
func spotPolicy(s *Shape, f *Fleet) spec.SpotPolicy {
	if f.Cloud == nil || f.Cloud.Shape == nil {
		return s.Selector.SpotPolicy
	}
	return cmp.Or(s.Selector.SpotPolicy, f.Cloud.Shape.Selector.SpotPolicy)
}

// meetsOfferLimits lets a figure pass that the provider did not publish.
func meetsOfferLimits(policy spec.OfferPolicy, h *Host) bool {
	meets := func(figure, least float64) bool { return figure == 0 || figure >= least }
	if policy.MinCUDA > 0 && h.CUDA != "" && gpu.CompareVersions(h.CUDA, number(policy.MinCUDA)) < 0 {
		return false
	}
	return (policy.MinReliability == nil || meets(h.Reliability, *policy.MinReliability)) &&
		meets(h.Score, policy.MinScore) && meets(h.DownloadMbps, policy.MinDownloadMbps)
}

// hardwareFit finds the fewest blocks that meet the stated minimums. Maximums never rule a host out.
func hardwareFit(r *spec.Resources, h *Host) (share, misfit) {
	if r.CPU.Arch != "" && string(r.CPU.Arch) != cmp.Or(h.Arch, string(spec.ArchX86)) {
		return share{}, wrongArch
	}
	gpus, most, why := gpusNeeded(r.GPU, h)
	cpus, memory := r.CPU.Count.MinOr(0), float64(r.Memory.MinOr(0))
	switch {
	case why != fits:
		return share{}, why
	case cpus > h.CPUs:
		return share{}, fewCPUs
	case memory > h.MemoryGB+slack:
		return share{}, littleMemory
	case float64(r.Disk.Size.MinOr(0)) > h.DiskGB+slack:
		return share{}, smallDisk
	}
	blocks := max(1, h.blocksFor(float64(gpus), float64(h.GPUs)), h.blocksFor(float64(cpus), float64(h.CPUs)), h.blocksFor(memory, h.MemoryGB))
	return share{blocks: blocks, gpus: min(blocks*h.gpusPerBlock(), most)}, fits
}

func (h *Host) gpusPerBlock() int { return h.GPUs / max(h.Blocks, 1) }

func (h *Host) blocksFor(want, whole float64) int {
	if want <= 0 || whole <= 0 {
		return 0
	}
	return min(int(math.Ceil(want*float64(h.Blocks)/whole-slack)), h.Blocks)
}

// gpusNeeded is the least number of the host's GPUs that will do, and the most that the job may see.
func gpusNeeded(g *spec.GPU, h *Host) (least, most int, why misfit) {
	if g == nil {
		return 0, h.GPUs, fits
	}
	least, most = g.Count.MinOr(0), g.Count.MaxOr(h.GPUs)
	total := float64(g.TotalMemory.MinOr(0))
	switch {
	case least > h.GPUs, total > 0 && h.GPUs == 0:
		return 0, 0, fewGPUs
	case h.GPUs == 0, most == 0:
		return 0, 0, fits
	case g.Vendor != "" && !strings.EqualFold(string(g.Vendor), h.GPUVendor), !Allows(g.Name, h.GPUName):
		return 0, 0, wrongGPU
	case float64(g.Memory.MinOr(0)) > h.GPUMemoryGB+slack, total > float64(min(most, h.GPUs))*h.GPUMemoryGB+slack:
		return 0, 0, smallGPU
	case g.ComputeCapability > h.ComputeCapability:
		return 0, 0, oldGPU
	case total > 0 && h.GPUMemoryGB > 0:
		least = max(least, int(math.Ceil(total/h.GPUMemoryGB-slack)))
	}
	return least, most, fits
}
