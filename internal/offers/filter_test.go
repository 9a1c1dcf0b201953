package offers

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/testkit/spectest"
	"github.com/berth-run/berth/spec"
)

// scene is a run, a fleet and a backend, for a test to change.
type scene struct {
	run, own     *placement.Shape
	job, machine *spec.Resources
	fleet        *placement.Fleet
	source       *Source
}

func newScene() scene {
	with := func(o backend.Offer, change func(*backend.Offer)) backend.Offer {
		change(&o)
		return o
	}
	run, fleet := shapeOf(spec.Resources{}), fleetOf("cloud")
	own := fleet.Cloud.Shape
	return scene{run: run, own: own, job: &run.Groups[0].Resources, machine: &own.Groups[0].Resources, fleet: &fleet, source: &Source{
		Name: "aws", Offers: []backend.Offer{
			with(vm("tiny", 0, 0.1), func(o *backend.Offer) { o.CPUs, o.MemoryGB = 1, 2 }),
			vm("cpu", 0, 0.5),
			with(vm("spot", 1, 1), func(o *backend.Offer) { o.Spot, o.Zone = true, "north-a" }),
			with(vm("pod", 1, 2), func(o *backend.Offer) {
				o.Container, o.GPUName, o.GPUMemoryGB, o.Region = true, "RTX 4090", 24, "south"
			}),
			with(vm("arm", 1, 3), func(o *backend.Offer) { o.Arch, o.GPUName = "arm", "GH200" }),
			with(vm("amd", 1, 4), func(o *backend.Offer) { o.GPUName = "MI300X" }),
			vm("one", 1, 5),
			with(vm("eight", 8, 30), func(o *backend.Offer) { o.Cluster, o.Zones = true, []string{"north-b", "north-a"} }),
		},
	}}
}

func (s scene) rank() List { return Rank(s.run, []placement.Fleet{*s.fleet}, []Source{*s.source}) }

func (s scene) gpu(g spec.GPU) {
	if g.Count.IsZero() {
		g.Count = spectest.AtLeast(1)
	}
	s.job.GPU = &g
}

func TestFilters(t *testing.T) {
	one := spec.GPU{Count: spectest.Exactly(1)}
	for name, c := range map[string]struct {
		change func(scene)
		want   string
	}{
		"unstated defaults":         {func(scene) {}, "cpu pod one eight"},
		"stated sizes replace them": {func(s scene) { s.job.CPU.Count, s.machine.Memory = spectest.Exactly(1), spectest.AtLeast[spec.Size](1) }, "tiny"},
		"no GPU":                    {func(s scene) { s.gpu(spec.GPU{Count: spectest.Exactly(0)}) }, "cpu"},
		"a maximum binds":           {func(s scene) { s.gpu(one) }, "pod one"},
		"but not when split":        {func(s scene) { s.gpu(one); s.fleet.Cloud.Blocks = placement.AutoBlocks }, "pod one eight"},
		"blocks divide the GPUs":    {func(s scene) { s.gpu(spec.GPU{}); s.fleet.Cloud.Blocks = 4 }, "eight"},
		"blocks that are too big":   {func(s scene) { s.gpu(one); s.fleet.Cloud.Blocks = 4 }, ""},
		"the fleet's resources":     {func(s scene) { s.machine.GPU = &spec.GPU{Count: spectest.AtLeast(2)} }, "eight"},
		"GPU name":                  {func(s scene) { s.gpu(spec.GPU{Name: []string{"RTX4090", "GH200"}}) }, "pod arm"},
		"GPU vendor":                {func(s scene) { s.gpu(spec.GPU{Vendor: spec.VendorAMD}) }, "amd"},
		"an image allows AMD":       {func(s scene) { s.gpu(one); s.run.Runtime.Image = "hash" }, "pod amd one"},
		"GPU memory":                {func(s scene) { s.gpu(spec.GPU{Memory: spectest.AtLeast[spec.Size](40)}) }, "one eight"},
		"total memory":              {func(s scene) { s.gpu(spec.GPU{TotalMemory: spectest.AtLeast[spec.Size](81)}) }, "eight"},
		"compute capability":        {func(s scene) { s.gpu(spec.GPU{ComputeCapability: 9}) }, "one eight"},
		"arch":                      {func(s scene) { s.job.CPU.Arch = spec.ArchARM }, "arm"},
		"disk":                      {func(s scene) { s.job.Disk.Size = spectest.AtLeast[spec.Size](501) }, ""},
		"spot":                      {func(s scene) { s.run.Selector.SpotPolicy = spec.SpotOnly }, "spot"},
		"the fleet's spot policy":   {func(s scene) { s.own.Selector.SpotPolicy = spec.SpotAuto }, "cpu spot pod one eight"},
		"spot policies clash":       {func(s scene) { s.run.Selector.SpotPolicy, s.own.Selector.SpotPolicy = spec.SpotOnly, spec.SpotOnDemand }, ""},
		"max_price":                 {func(s scene) { s.run.Selector.MaxPrice, s.source.Selector.MaxPrice = 10, 2 }, "cpu pod"},
		"max_hourly_spend":          {func(s scene) { s.fleet.Cloud.MaxHourlySpend = 5 }, "cpu pod one"},
		"regions":                   {func(s scene) { s.own.Selector.Regions = []string{"SOUTH"} }, "pod"},
		"zones":                     {func(s scene) { s.run.Selector.AvailabilityZones = []string{"north-b"} }, "eight"},
		"instance types":            {func(s scene) { s.run.Selector.InstanceTypes = []string{"arm", "one"} }, "arm one"},
		"backends":                  {func(s scene) { s.own.Selector.Backends = []string{"lambda"} }, ""},
		"privileged":                {func(s scene) { s.run.Runtime.Privileged = true }, "cpu one eight"},
		"docker":                    {func(s scene) { s.run.Runtime.Docker = true }, "cpu one eight"},
		"a host mount":              {func(s scene) { s.run.Runtime.Mounts, s.run.Runtime.NeedsMounts = true, true }, "cpu one eight"},
		"a gang, in each zone":      {func(s scene) { s.run.Groups[0].Nodes, s.fleet.Cluster = 2, true }, "eight eight"},
		"a gang needs a cluster":    {func(s scene) { s.run.Groups[0].Nodes = 2 }, ""},
		"a gang above the maximum":  {func(s scene) { s.run.Groups[0].Nodes, s.fleet.Cluster, s.fleet.Cloud.Max = 3, true, 2 }, ""},
		"another fleet is named":    {func(s scene) { s.run.Fleets = []string{"lab"} }, ""},
		"creation_policy: reuse":    {func(s scene) { s.run.ReuseOnly = true }, ""},
		"the team's own hosts":      {func(s scene) { s.fleet.Cloud = nil }, ""},
	} {
		s := newScene()
		c.change(s)
		assert.Equal(t, c.want, names(s.rank()), name)
	}
}

func TestWhatIsLeftToTheBuyerIsSettled(t *testing.T) {
	s := newScene()
	s.source.Offers = []backend.Offer{{GPUCount: 1, GPUName: "L4", DiskGB: 10, MaxDiskGB: 300, Price: 1, DiskPrice: 0.001, CUDA: "12.2", MaxCUDA: "13.0"}}
	list := s.rank()
	require.Len(t, list, 1)
	assert.Equal(t, []float64{2, 8, 100, 1.09}, []float64{float64(list[0].CPUs), list[0].MemoryGB, list[0].DiskGB, list[0].Price})
	assert.Equal(t, "12.8", list[0].CUDA)

	s.job.Disk.Size, s.job.Memory, s.run.Offers.MinCUDA = spectest.Exactly[spec.Size](210), spectest.AtLeast[spec.Size](64), 13
	list = s.rank()
	require.Len(t, list, 1)
	assert.Equal(t, []float64{64, 210, 1.2}, []float64{list[0].MemoryGB, list[0].DiskGB, list[0].Price})
	assert.Equal(t, "13.0", list[0].CUDA)

	s.run.Selector.MaxPrice = 1.1
	assert.Empty(t, s.rank(), "max_price counts the disk")
}

func TestQueries(t *testing.T) {
	s := newScene()
	s.gpu(spec.GPU{Count: spectest.Exactly(2), Name: []string{"L4", "A10"}})
	s.run.Selector.MaxPrice, s.source.Selector.MaxPrice, s.source.Selector.Regions, s.run.Runtime.NVCC = 3, 2, []string{"north"}, true
	limits := NoLimits()
	limits.CPUs, limits.MemoryGB, limits.DiskGB, limits.Reliability = 2, 8, 100, 0.9
	limits.MaxPrice, limits.Regions, limits.CUDA = 2, []string{"north"}, 12.8
	twin := *s.fleet
	assert.Equal(t, []Query{{backend.Query{MinGPUs: 2, MaxGPUs: 2, GPUNames: []string{"A10", "L4"}}, limits}}, Queries(s.run, []placement.Fleet{*s.fleet, twin}, *s.source))

	s.gpu(spec.GPU{Count: spectest.Exactly(2)})
	s.fleet.Cloud.Blocks, s.run.Selector.SpotPolicy = placement.AutoBlocks, spec.SpotAuto
	assert.Equal(t, []Query{{backend.Query{MinGPUs: 2}, limits}, {backend.Query{MinGPUs: 2, Spot: true}, limits}}, Queries(s.run, []placement.Fleet{*s.fleet}, *s.source))
}

func TestTheDefaultCUDAFloor(t *testing.T) {
	source := Source{Name: "vastai"}
	for i, version := range []string{"11.8", "12.1", "12.8", ""} {
		source.Offers = append(source.Offers, ask("v"+version, float64(1+i), 1, 1, 2000, version))
	}
	for want, change := range map[string]func(*placement.Shape){
		"v12.1 v12.8 v":     func(*placement.Shape) {},
		"v12.8 v":           func(s *placement.Shape) { s.Runtime.NVCC = true },
		"v11.8 v12.1 v12.8": func(s *placement.Shape) { s.Runtime.NVCC, s.Offers.MinCUDA = true, 11 },
	} {
		shape := shapeOf(spec.Resources{})
		change(shape)
		assert.Equal(t, want, names(Rank(shape, []placement.Fleet{fleetOf("cloud")}, []Source{source})))
	}
}
