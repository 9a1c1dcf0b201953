package placement_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/spec"
)

func parse(t *testing.T, text string) spec.Config {
	config, _, err := spec.Parse("test.yml", []byte(text))
	require.NoError(t, err)
	return config
}

func taskShape(t *testing.T, keys string) *placement.Shape {
	return placement.ShapeOf(parse(t, "type: task\ncommands: [work]\n"+keys).Run, false)
}

func TestShapeOf(t *testing.T) {
	one := func(ports ...int) []placement.Group { return []placement.Group{{Nodes: 1, Ports: ports}} }
	for text, want := range map[string]placement.Shape{
		"{type: task, commands: [x], nodes: 2, ports: ['80:8080', 22], fleets: [main/west, east, west], retry: no-capacity, max_duration: 1h}": {
			Groups: []placement.Group{{Nodes: 2, Ports: []int{22, 8080}}}, Fleets: []string{"east", "west"}, Preemptible: true, Lifetime: 65 * time.Minute},
		"{type: task, commands: [x], max_duration: 1h, stop_duration: off, retry: {on_events: error}}": {Groups: one()},
		"{type: task, commands: [x], creation_policy: reuse, tags: {team: a}}":                         {Groups: one(), ReuseOnly: true},
		"{type: task, commands: [x], rent_after: 30m, python: 3.12, volumes: ['/a:/b']}": {
			Groups: one(), RentAfter: 30 * time.Minute, Runtime: placement.Runtime{Python: "3.12", Mounts: true, NeedsMounts: true, NeedsContainer: true}},
		"{type: service, commands: [x], port: 80}":                       {Groups: one(80), Endless: true},
		"{type: service, commands: ['x --port $BERTH_PORT'], port: 80}":  {Groups: one(), Endless: true},
		"{type: dev-environment}":                                        {Groups: one(), Endless: true},
		"{type: dev-environment, retry: no-capacity}":                    {Groups: one(), Endless: true},
		"{type: dev-environment, preemptible: true}":                     {Groups: one(), Endless: true, Preemptible: true},
		"{type: task, commands: [x], retry: always, preemptible: false}": {Groups: one()},
		"{type: dev-environment, max_duration: 1h}":                      {Groups: one(), Lifetime: 65 * time.Minute},
	} {
		want.IdleDuration = 5 * time.Minute
		require.Equal(t, &want, placement.ShapeOf(parse(t, text).Run, false).InProject("main"), text)
	}
}

func TestAShapeHoldsNothingSecretOrIrrelevant(t *testing.T) {
	const private = "image: corp/hidden:1\nregistry_auth: {username: robot, password: hunter2}\n"
	shape := taskShape(t, private+"env: {TOKEN: hunter2}\nname: first\npriority: 3")
	encoded, err := json.Marshal(shape)
	require.NoError(t, err)
	require.NotRegexp(t, "hunter2|robot|hidden|work", string(encoded))
	require.Equal(t, shape.Key(), taskShape(t, private).Key())
	require.NotEqual(t, shape.Key(), taskShape(t, "image: corp/hidden:1").Key(), "who may pull an image is part of it")
}

func TestFleetOf(t *testing.T) {
	ssh := parse(t, `{type: fleet, name: lab, placement: cluster, reserve_after: 0, preemption: true, max_gpus_per_user: 16,
		allow_host_access: false, default_image: base, ssh_config: {user: u, identity_file: k, hosts: [h]}}`)
	require.Equal(t, placement.Fleet{Name: "lab", Cluster: true, ReserveAfter: time.Nanosecond, Preemption: true, MaxGPUsPerUser: 16,
		NoHostAccess: true, DefaultImage: "base"}, placement.FleetOf(ssh.Fleet))

	rented := parse(t, "{type: fleet, name: sky, nodes: {min: 1, target: 2}, blocks: auto, idle_duration: off, max_hourly_spend: 9, backends: [aws]}")
	require.Equal(t, placement.Fleet{Name: "sky", Cloud: &placement.Cloud{Min: 1, Target: 2, Max: placement.Unlimited, Blocks: placement.AutoBlocks, IdleDuration: placement.Forever, MaxHourlySpend: 9,
		Shape: &placement.Shape{Groups: []placement.Group{{Nodes: 1}}, Fleets: []string{"sky"}, Selector: spec.CloudSelector{Backends: []string{"aws"}}, IdleDuration: placement.Forever, ForFleet: true},
	}}, placement.FleetOf(rented.Fleet))
}

func TestBlockCount(t *testing.T) {
	for _, c := range []struct {
		asked, gpus, want int
		problem           string
	}{
		{asked: 0, gpus: 8, want: 1},
		{asked: placement.AutoBlocks, gpus: 8, want: 8},
		{asked: placement.AutoBlocks, want: 126},
		{asked: 4, gpus: 8, want: 4},
		{asked: 5, want: 5},
		{asked: 200, want: 200},
		{asked: 3, gpus: 8, problem: "blocks: 3 does not divide the machine's 8 GPUs; use 1, 2, 4, 8 or auto"},
		{asked: 16, gpus: 8, problem: "blocks: 16 does not divide the machine's 8 GPUs; use 1, 2, 4, 8 or auto"},
	} {
		got, err := placement.BlockCount(c.asked, placement.Hardware{CPUs: 126, GPUs: c.gpus})
		if c.problem != "" {
			require.EqualError(t, err, c.problem)
		}
		require.Equal(t, c.want, got)
	}
}

// The host has 8 H100s of 80GB, 64 CPUs, 512GB of memory and 1000GB of disk.
func TestWhatANodeTakesOfAHost(t *testing.T) {
	for _, c := range []struct {
		resources           string
		split, blocks, gpus int
		reason              string
	}{
		{resources: "{}", split: 8, blocks: 1, gpus: 1},
		{resources: "{gpu: 0}", split: 8, blocks: 1},
		{resources: "{gpu: 1}", split: 1, blocks: 1, gpus: 1},
		{resources: "{gpu: 1..8}", split: 2, blocks: 1, gpus: 4},
		{resources: "{gpu: 1..3}", split: 1, blocks: 1, gpus: 3},
		{resources: "{gpu: 3}", split: 4, blocks: 2, gpus: 3},
		{resources: "{gpu: 1, cpu: 17}", split: 8, blocks: 3, gpus: 1},
		{resources: "{gpu: 1.., memory: 128GB}", split: 8, blocks: 2, gpus: 2},
		{resources: "{gpu: 'h100,a100:24GB', cpu: 1..2, memory: 1GB, disk: 10GB}", split: 8, blocks: 1, gpus: 1},
		{resources: "{gpu: {total_memory: 200GB..}}", split: 8, blocks: 3, gpus: 3},
		{resources: "{gpu: {count: 2, total_memory: 200GB..}}", reason: "has GPUs of 80GB, and the run needs 200GB in total"},
		{resources: "{gpu: 16}", reason: "has 8 GPUs, and the run needs 16"},
		{resources: "{gpu: 'A100,L4'}", reason: "has H100 GPUs, and the run needs A100 or L4"},
		{resources: "{gpu: amd}", reason: "has nvidia GPUs, and the run needs amd"},
		{resources: "{gpu: 141GB}", reason: "has GPUs of 80GB, and the run needs 141GB"},
		{resources: "{gpu: {compute_capability: 10.0}}", reason: "has GPUs of compute capability 9, and the run needs 10"},
		{resources: "{cpu: 'arm:2'}", reason: "has x86 CPUs, and the run needs arm"},
		{resources: "{cpu: 65}", reason: "has 64 CPUs, and the run needs 65"},
		{resources: "{memory: 1TB}", reason: "has 512GB of memory, and the run needs 1024GB"},
		{resources: "{disk: 2TB}", reason: "has 1000GB of disk, and the run needs 2048GB"},
	} {
		h, shape := gpuHost("a", 8), taskShape(t, "resources: "+c.resources)
		h.Blocks = max(c.split, 1)
		got, why := fit.Node(shape, &shape.Groups[0], &h, &placement.Fleet{})
		require.Equal(t, fit.Share{Blocks: c.blocks, GPUs: c.gpus}, got, c.resources)
		require.Equal(t, c.reason, reasonOf(why, shape, &h), c.resources)
	}
}

func reasonOf(why fit.Misfit, shape *placement.Shape, h *placement.Host) string {
	if why == fit.None {
		return ""
	}
	return why.Describe(shape, &shape.Groups[0], h)
}

func TestDefaultsNeverRuleOutAnOwnMachine(t *testing.T) {
	shape := taskShape(t, "")
	_, why := fit.Node(shape, &shape.Groups[0], &placement.Host{Blocks: 1, Hardware: placement.Hardware{CPUs: 1, MemoryGB: 1, DiskGB: 5}}, &placement.Fleet{})
	require.Equal(t, fit.None, why)
}

func TestAMachineMustMeetTheRunsSelectors(t *testing.T) {
	rented := offer("g5", 1, 2).Host
	rented.Rented, rented.CUDA, rented.Reliability = true, "12.10", 0.95
	spot, own := rented, gpuHost("own", 1)
	spot.Spot = true
	spotFleet := placement.Fleet{Cloud: &placement.Cloud{Shape: &placement.Shape{Selector: spec.CloudSelector{SpotPolicy: spec.SpotAuto}}}}
	for _, c := range []struct {
		keys   string
		host   placement.Host
		fleet  placement.Fleet
		reason string
	}{
		{keys: "backends: [aws]\nregions: [EAST]\ninstance_types: [g5]\nmax_price: 2\nmin_download_mbps: 500\nmin_cuda: 12.4", host: rented},
		{keys: "backends: [lambda]", host: rented, reason: "is from aws, which is not among the run's backends"},
		{keys: "regions: [west]", host: rented, reason: "is in east, which is not among the run's regions"},
		{keys: "availability_zones: [east-2]", host: rented, reason: "is in east-1, which is not among the run's availability_zones"},
		{keys: "instance_types: [p5]", host: rented, reason: "is of type g5, which is not among the run's instance_types"},
		{keys: "max_price: 1.5", host: rented, reason: "costs $2.00 an hour, above the run's max_price of $1.50"},
		{keys: "min_cuda: 13", host: rented, reason: "is below the run's min_reliability, min_score, min_download_mbps or min_cuda"},
		{keys: "min_reliability: 0.99", host: rented, reason: "is below the run's min_reliability, min_score, min_download_mbps or min_cuda"},
		{keys: "spot_policy: spot", host: rented, reason: "is an on-demand machine, which the run's spot_policy rules out"},
		{host: spot, reason: "is a spot machine, which the run's spot_policy rules out"},
		{host: spot, fleet: spotFleet},
		{keys: "spot_policy: on-demand", host: spot, fleet: spotFleet, reason: "is a spot machine, which the run's spot_policy rules out"},
		{keys: "spot_policy: spot\nmax_price: 0.1", host: own},
		{keys: "backends: [aws, remote]\nregions: [east]", host: own},
		{keys: "backends: [aws]", host: own, reason: "is not rented, and the run sets backends"},
		{keys: "regions: [east]", host: own, reason: "is not rented, and the run sets regions"},
	} {
		shape := taskShape(t, c.keys)
		_, why := fit.Node(shape, &shape.Groups[0], &c.host, &c.fleet)
		require.Equal(t, c.reason, reasonOf(why, shape, &c.host), c.keys)
	}
}

func TestLaunchOn(t *testing.T) {
	bare, docker, pod := placement.Host{Pythons: []string{"3.12"}}, placement.Host{Docker: true, Bridge: true}, placement.Host{Container: true}
	locked, withImage := placement.Fleet{NoHostAccess: true}, placement.Fleet{NoHostAccess: true, DefaultImage: "base"}
	for _, c := range []struct {
		keys    string
		host    placement.Host
		fleet   placement.Fleet
		want    launch.Setup
		problem string
	}{
		{host: docker, want: launch.Setup{Mode: launch.Direct, HostNetwork: true}},
		{host: docker, fleet: withImage, want: launch.Setup{Mode: launch.FleetImage, HostNetwork: false}},
		{keys: "image: x", host: docker, fleet: withImage, want: launch.Setup{Mode: launch.OwnImage, HostNetwork: false}},
		{keys: "image: x\nnodes: 2", host: docker, want: launch.Setup{Mode: launch.OwnImage, HostNetwork: true}},
		{keys: "python: 3.12", host: docker, fleet: withImage, want: launch.Setup{Mode: launch.ServerImage, HostNetwork: false}},
		{keys: "python: 3.12", host: bare, want: launch.Setup{Mode: launch.Venv, HostNetwork: true}},
		{keys: "nvcc: true", host: placement.Host{NVCC: true}, want: launch.Setup{Mode: launch.Direct, HostNetwork: true}},
		{keys: "docker: true", host: docker, want: launch.Setup{Mode: launch.ServerImage, HostNetwork: false}},
		{host: pod, want: launch.Setup{Mode: launch.ServerImage, HostNetwork: true}},
		{keys: "user: root:0", host: pod, want: launch.Setup{Mode: launch.ServerImage, HostNetwork: true}},
		{keys: "python: 3.12\nuser: guest\nvolumes: ['/a:/b']", host: docker, want: launch.Setup{Mode: launch.ServerImage, HostNetwork: false}},
		{keys: "python: 3.12\nvolumes: ['/a:/a', {instance_path: /b, path: /c, optional: true}]", host: bare, want: launch.Setup{Mode: launch.Venv, HostNetwork: true}},
		{keys: "repos: ['git@example.com:team/repo']", host: bare, want: launch.Setup{Mode: launch.Direct, HostNetwork: true}},
		{keys: "repos: ['https://example.com/repo']", host: docker, fleet: withImage, want: launch.Setup{Mode: launch.FleetImage, HostNetwork: false}},
		{keys: "image: x", host: placement.Host{Docker: true}, want: launch.Setup{Mode: launch.OwnImage, HostNetwork: true}},
		{keys: "nodes: 2", host: placement.Host{Docker: true}, fleet: withImage, want: launch.Setup{Mode: launch.FleetImage, HostNetwork: true}},
		{keys: "image: x\nvolumes: [{instance_path: /a, path: /b, optional: true}]", host: pod, want: launch.Setup{Mode: launch.OwnImage, HostNetwork: true}},

		{keys: "image: x", host: bare, problem: "has no Docker"},
		{host: bare, fleet: placement.Fleet{DefaultImage: "base"}, problem: "has no Docker"},
		{keys: "python: 3.11", host: bare, problem: "has neither Docker nor Python 3.11"},
		{keys: "python: 3.12\nnvcc: true", host: bare, problem: "has neither Docker nor nvcc"},
		{keys: "image: x\nprivileged: true", host: pod, problem: "is a rented container"},
		{keys: "python: 3.12\nvolumes: ['/a:/b']", host: bare, problem: "has no Docker"},
		{keys: "python: 3.12\nuser: guest", host: bare, problem: "has no Docker"},
		{keys: "user: root", host: docker, problem: "would run it outside a container"},
		{keys: "volumes: ['/a:/b']", host: docker, problem: "would run it outside a container"},
		{keys: "image: x\nvolumes: ['/a:/b']", host: pod, problem: "cannot give privileged, docker or host volumes"},
		{keys: "image: x\nuser: guest", host: pod, problem: "only as root"},
		{keys: "image: x", host: pod, fleet: locked, problem: "cannot keep its jobs apart"},
		{host: placement.Host{Docker: true}, fleet: withImage, problem: "has no Docker bridge"},
		{keys: "repos: ['git@example.com:team/repo']", host: docker, fleet: withImage, problem: "repo URLs other than HTTP(S)"},
		{keys: "repos: ['file:///srv/repo']", host: docker, fleet: withImage, problem: "repo URLs other than HTTP(S)"},
		{host: docker, fleet: locked, problem: "forbids running directly"},
		{keys: "python: 3.12", host: bare, fleet: locked, problem: "has no Docker"},
		{keys: "image: x\nprivileged: true", host: docker, fleet: locked, problem: "allow_host_access"},
		{keys: "docker: true", host: docker, fleet: locked, problem: "allow_host_access"},
		{keys: "image: x\nvolumes: ['/a:/b']", host: docker, fleet: locked, problem: "allow_host_access"},
	} {
		got, err := launch.On(taskShape(t, c.keys), &c.host, &c.fleet)
		if c.problem != "" {
			require.ErrorContains(t, err, c.problem, c.keys)
		}
		require.Equal(t, c.want, got, c.keys)
	}
}

func TestARentedContainerNeedsSomethingToRun(t *testing.T) {
	for text, runs := range map[string]bool{
		"{type: task, image: x}":                                        false,
		"{type: service, image: x, port: 80}":                           false,
		"{type: task, image: x, groups: [{commands: [a]}, {nodes: 1}]}": false,
		"{type: task, image: x, entrypoint: serve}":                     true,
		"{type: service, image: x, port: 80, commands: [serve]}":        true,
		"{type: dev-environment, image: x}":                             true,
	} {
		_, err := launch.On(placement.ShapeOf(parse(t, text).Run, false), &placement.Host{Container: true}, &placement.Fleet{})
		require.Equal(t, runs, err == nil, "%s: %v", text, err)
	}
}
