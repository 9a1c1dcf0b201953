// Package fit says whether a node suits a fleet or a host, however busy that is, and what it would take of the host.
package fit

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/gpu"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/spec"
)

// Misfit is why a fleet or host could not take a node even if it were idle. The higher it is, the more checks the host passed.
type Misfit uint8

// The misfits, in the order of the checks.
const (
	None Misfit = iota

	FleetNotNamed
	LocalAdminsOnly
	localNotNamed
	NotCluster

	HostNotNamed
	excluded
	Unchecked
	awayFromVolumes
	otherVolume
	wrongBackend
	wrongRegion
	wrongZone
	wrongType
	wrongSpot
	tooExpensive
	belowOfferLimits

	wrongArch
	fewGPUs
	wrongGPU
	smallGPU
	oldGPU
	severalSlices
	fewCPUs
	littleMemory
	smallDisk

	// cannotLaunch plus an Obstacle is a misfit of the software.
	cannotLaunch
)

// Slack forgives rounding when sums and shares of floats are compared.
const Slack = 1e-9

// Share is what a node takes of a host.
type Share struct {
	Blocks int
	// GPUs is how many the job sees.
	GPUs int
	// Ports are those that it has to itself.
	Ports []int
	// AnyBlock means that it may take blocks that are set aside.
	AnyBlock bool
}

// Fleet is why a shape may not use a fleet at all.
func Fleet(s *placement.Shape, f *placement.Fleet, alone bool) Misfit {
	named := slices.Contains(s.Fleets, f.Name)
	switch {
	case len(s.Fleets) > 0 && !named:
		return FleetNotNamed
	case f.Local && !s.Local:
		return LocalAdminsOnly
	case f.Local && !named && !alone && len(s.Instances) == 0:
		return localNotNamed
	case !f.Cluster && s.Nodes() > 1:
		return NotCluster
	}
	return None
}

// Node is the least that a node of a group would take of a host.
func Node(s *placement.Shape, g *placement.Group, h *placement.Host, f *placement.Fleet) (Share, Misfit) {
	if len(s.Instances) > 0 && !slices.ContainsFunc(s.Instances, func(sel spec.InstanceSelector) bool { return isNamedBy(h, sel) }) {
		return Share{}, HostNotNamed
	}
	if slices.ContainsFunc(s.Exclude, func(sel spec.InstanceSelector) bool { return isNamedBy(h, sel) }) {
		return Share{}, excluded
	}
	if why := volumeMisfit(s, h); why != None {
		return Share{}, why
	}
	if why := selectorMisfit(s, h, f); why != None {
		return Share{}, why
	}
	if h.Blocks <= 0 {
		return Share{}, Unchecked
	}
	taken, why := hardwareFit(&g.Resources, h)
	if why != None {
		return Share{}, why
	}
	taken.AnyBlock = s.IgnoreDrain
	mode, obstacle := launch.ModeOn(s, h, f)
	if obstacle == launch.NoObstacle && h.Container && h.Image != launch.ImageIn(&s.Runtime, f) {
		obstacle = launch.OtherImage
	}
	if len(g.Ports) > 0 && launch.OnHostNetwork(s, h, f, mode) {
		taken.Ports = g.Ports
	}
	if obstacle != launch.NoObstacle {
		return taken, cannotLaunch + Misfit(obstacle)
	}
	return taken, None
}

func isNamedBy(h *placement.Host, sel spec.InstanceSelector) bool {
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

// volumeMisfit also keeps a container that has a network volume for the runs that mount it there.
func volumeMisfit(s *placement.Shape, h *placement.Host) Misfit {
	var wanted placement.NetworkMount
	if s.Runtime.NamedVolumes {
		site := s.VolumesAt(h.Location())
		if site == nil {
			return awayFromVolumes
		}
		wanted = site.Network
	}
	if h.Volume.ID != wanted.ID || h.Volume.Path != wanted.Path {
		return otherVolume
	}
	return None
}

func selectorMisfit(s *placement.Shape, h *placement.Host, f *placement.Fleet) Misfit {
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
	case sel.MaxPrice > 0 && h.Price > sel.MaxPrice+Slack:
		return tooExpensive
	case !meetsOfferLimits(s.Offers.For(h.Backend), h):
		return belowOfferLimits
	}
	return None
}

// ownHostMisfit keeps a run that names a place in a cloud off the team's own hosts, which dstack calls
// the backend "remote". Limits on price and spot only concern what is rented.
func ownHostMisfit(sel *spec.CloudSelector, f *placement.Fleet) Misfit {
	if len(sel.Backends) > 0 {
		if Allows(sel.Backends, "remote") || Allows(sel.Backends, "ssh") || f.Local && Allows(sel.Backends, "local") {
			return None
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
	return None
}

// spotPolicy is the run's, or else the fleet's.
func spotPolicy(s *placement.Shape, f *placement.Fleet) spec.SpotPolicy {
	if f.Cloud == nil || f.Cloud.Shape == nil {
		return s.Selector.SpotPolicy
	}
	return cmp.Or(s.Selector.SpotPolicy, f.Cloud.Shape.Selector.SpotPolicy)
}

// meetsOfferLimits lets a figure pass that the provider did not publish.
func meetsOfferLimits(policy spec.OfferPolicy, h *placement.Host) bool {
	meets := func(figure, least float64) bool { return figure == 0 || figure >= least }
	if policy.MinCUDA > 0 && h.CUDA != "" && gpu.CompareVersions(h.CUDA, phrase.Number(policy.MinCUDA)) < 0 {
		return false
	}
	return (policy.MinReliability == nil || meets(h.Reliability, *policy.MinReliability)) &&
		meets(h.Score, policy.MinScore) && meets(h.DownloadMbps, policy.MinDownloadMbps)
}

// hardwareFit finds the fewest blocks that meet the stated minimums. Maximums never rule a host out.
func hardwareFit(r *spec.Resources, h *placement.Host) (Share, Misfit) {
	if r.CPU.Arch != "" && string(r.CPU.Arch) != cmp.Or(h.Arch, string(spec.ArchX86)) {
		return Share{}, wrongArch
	}
	gpus, most, why := gpusNeeded(r.GPU, h)
	cpus, memory := r.CPU.Count.MinOr(0), float64(r.Memory.MinOr(0))
	switch {
	case why != None:
		return Share{}, why
	case cpus > h.CPUs:
		return Share{}, fewCPUs
	case memory > h.MemoryGB+Slack:
		return Share{}, littleMemory
	case float64(r.Disk.Size.MinOr(0)) > h.DiskGB+Slack:
		return Share{}, smallDisk
	}
	blocks := max(1, blocksFor(h, float64(gpus), float64(h.GPUs)), blocksFor(h, float64(cpus), float64(h.CPUs)), blocksFor(h, memory, h.MemoryGB))
	return Share{Blocks: blocks, GPUs: min(blocks*h.GPUsPerBlock(), most)}, None
}

func blocksFor(h *placement.Host, want, whole float64) int {
	if want <= 0 || whole <= 0 {
		return 0
	}
	return min(int(math.Ceil(want*float64(h.Blocks)/whole-Slack)), h.Blocks)
}

// gpusNeeded is the least number of the host's GPUs that will do, and the most that the job may see.
func gpusNeeded(g *spec.GPU, h *placement.Host) (least, most int, why Misfit) {
	if g == nil {
		return 0, h.GPUs, None
	}
	least, most = g.Count.MinOr(0), g.Count.MaxOr(h.GPUs)
	total := float64(g.TotalMemory.MinOr(0))
	switch {
	case least > h.GPUs, total > 0 && h.GPUs == 0:
		return 0, 0, fewGPUs
	case h.GPUs == 0, most == 0:
		return 0, 0, None
	case g.Vendor != "" && !strings.EqualFold(string(g.Vendor), h.GPUVendor), !Allows(g.Name, h.GPUName):
		return 0, 0, wrongGPU
	case float64(g.Memory.MinOr(0)) > h.GPUMemoryGB+Slack, total > float64(min(most, h.GPUs))*h.GPUMemoryGB+Slack:
		return 0, 0, smallGPU
	case g.ComputeCapability > h.ComputeCapability:
		return 0, 0, oldGPU
	case total > 0 && h.GPUMemoryGB > 0:
		least = max(least, int(math.Ceil(total/h.GPUMemoryGB-Slack)))
	}
	if len(g.Name) == 0 && strings.Contains(h.GPUName, "-MIG-") { // CUDA gives a process only one slice
		if most = 1; least > 1 {
			return 0, 0, severalSlices
		}
	}
	return least, most, None
}
