package offers

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

// Query is what to ask a backend. One that lists all it has needs only the first part, which many runs share.
type Query struct {
	backend.Query
	Limits Limits
}

// Limits let a marketplace that lists only a few offers choose the ones that Rank would put first.
// They never rule out an offer that Rank admits. Zero is no limit.
type Limits struct {
	Order      spec.OfferOrder
	Dependable Dependable

	MaxPrice                             float64
	CPUs                                 int
	Arch                                 spec.Arch
	MemoryGB, DiskGB                     float64
	GPUMemoryGB, MaxGPUMemoryGB          float64
	TotalGPUMemoryGB                     float64
	ComputeCapability, CUDA, Reliability float64
	DownloadMbps                         float64
	Regions, InstanceTypes               []string
}

// Dependable is the least that a provider must say of a host for the recommended order to trust it unseen.
type Dependable struct{ Reliability, DownloadMbps float64 }

// NoLimits rule nothing out, and have the default order.
func NoLimits() Limits {
	return Limits{Order: spec.OrderRecommended, Dependable: Dependable{Reliability: 0.98, DownloadMbps: 500}}
}

// Queries are what to ask a backend, so that Rank sees every offer that could suit the shape. There are
// none if the backend is ruled out.
func Queries(shape *placement.Shape, fleets []placement.Fleet, source Source) []Query {
	var queries []Query
	for _, req := range requirements(shape, fleets, &source) {
		for _, spot := range []bool{false, true} {
			query := Query{Query: req.query(spot), Limits: req.limits()}
			if req.allowsSpot(spot) && !slices.ContainsFunc(queries, func(q Query) bool { return reflect.DeepEqual(q, query) }) {
				queries = append(queries, query)
			}
		}
	}
	return queries
}

func (req *requirement) query(spot bool) backend.Query {
	job, machine := gpuOf(req.job), gpuOf(req.machine)
	query := backend.Query{Spot: spot, MinGPUs: max(job.Count.MinOr(0), machine.Count.MinOr(0)), MaxGPUs: machine.Count.MaxOr(0)}
	if blocks := req.fleet.Cloud.Blocks; blocks == 0 || blocks == 1 {
		query.MaxGPUs = cmp.Or(job.Count.MaxOr(0), query.MaxGPUs)
	}
	if query.GPUNames = job.Name; len(job.Name) == 0 {
		query.GPUNames = machine.Name
	}
	query.GPUNames = slices.Sorted(slices.Values(query.GPUNames))
	return query
}

func (req *requirement) limits() Limits {
	job, machine := gpuOf(req.job), gpuOf(req.machine)
	l := Limits{
		Order: req.order(), Dependable: req.dependable(), MaxPrice: max(req.fleet.Cloud.MaxHourlySpend, 0),
		CPUs: req.leastCPUs(), Arch: cmp.Or(req.job.CPU.Arch, req.machine.CPU.Arch), MemoryGB: req.leastMemory(), DiskGB: math.Ceil(req.leastDisk()),
		GPUMemoryGB: float64(least(job.Memory, machine.Memory, 0)), MaxGPUMemoryGB: float64(cmp.Or(job.Memory.MaxOr(0), machine.Memory.MaxOr(0))),
		TotalGPUMemoryGB:  float64(least(job.TotalMemory, machine.TotalMemory, 0)),
		ComputeCapability: max(job.ComputeCapability, machine.ComputeCapability), CUDA: req.statedCUDA(),
	}
	if l.CUDA == 0 && req.usesNVCC() {
		l.CUDA = currentCUDA
	}
	for _, s := range req.selectors {
		if s.MaxPrice > 0 {
			l.MaxPrice = min(s.MaxPrice, cmp.Or(l.MaxPrice, s.MaxPrice))
		}
		if len(l.Regions) == 0 {
			l.Regions = s.Regions
		}
		if len(l.InstanceTypes) == 0 {
			l.InstanceTypes = s.InstanceTypes
		}
	}
	if !slices.ContainsFunc(req.policies[:], func(p spec.OfferPolicy) bool { return p.MinReliability != nil }) {
		l.Reliability = defaultMinReliability
	}
	for _, p := range req.policies {
		l.Reliability, l.DownloadMbps = max(l.Reliability, *cmp.Or(p.MinReliability, new(0.0))), max(l.DownloadMbps, p.MinDownloadMbps)
	}
	return l
}
