package spec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/quantity"
	"github.com/berth-run/berth/spec/internal/document"
)

var blocks = form[Blocks]{
	read: func(v value) Blocks {
		if v.word() == "auto" {
			return BlocksAuto
		}
		if _, ok := quantity.Number(v.Text); !ok && v.Kind == document.Scalar {
			v.invalid("a number of blocks", "write a number or auto")
			return 0
		}
		return Blocks(integer(1, 4096).read(v))
	},
	write: func(b Blocks) *document.Node {
		if b == BlocksAuto {
			return writeText("auto")
		}
		return writeBare(strconv.Itoa(int(b)))
	},
	schema: func() *schema { return &schema{AnyOf: []*schema{integer(1, 4096).schema(), {Enum: []string{"auto"}}}} },
}

var machineCount = integer(0, maxMachines)

var fleetNodes = optional(object[FleetNodes]{
	keys: func(n *FleetNodes) []key {
		return []key{
			field("min", &n.Min, machineCount, "The machines that are always kept. The default is 0."),
			field("target", &n.Target, machineCount, "The machines to rent at once. The default is min."),
			field("max", &n.Max, optional(machineCount), "The most machines. The default is no limit."),
		}
	},
	short: func(v value, n *FleetNodes) {
		r := splitRange(v, machineCount)
		n.Min, n.Max = r.MinOr(0), r.Max
	},
	shorten: func(n FleetNodes) string {
		if n.Target != 0 {
			return ""
		}
		return Range[int]{Min: &n.Min, Max: n.Max}.String()
	},
	check: func(v value, n *FleetNodes) {
		allowed := Range[int]{Min: &n.Min, Max: n.Max}
		if v.succeeds(func() { checkOrder(v, allowed) }) && v.has("target") && !allowed.Contains(n.Target) {
			v.get("target").fail("target is outside "+allowed.String(), "keep it between min and max")
		}
		if n.Target == n.Min {
			n.Target = 0
		}
	},
}.form())

var placement = enum("a placement", nil, PlacementAny, PlacementCluster)

func (f *Fleet) keys() []key {
	return slices.Concat([]key{
		field("type", &f.Type, namedType, "What this file describes."),
		field("name", &f.Name, nameForm, "The fleet's name. The default is a random one."),
		field("placement", &f.Placement, placement, "cluster if the machines reach each other, as runs on several nodes need."),
		field("blocks", &f.Blocks, blocks, "The equal parts that each machine is split into, or auto for one per GPU."),
		field("reserve_after", &f.ReserveAfter, anyLimit, "How long a run waits before it reserves the hosts that it needs."),
		field("preemption", &f.Preemption, boolean, "Whether a waiting run may interrupt runs of lower priority."),
		field("max_gpus_per_user", &f.MaxGPUsPerUser, integer(1, maxCount), "The most GPUs that one user ties up at once."),
		field("borrowing", &f.Borrowing, boolean, "Lets preemptible runs pass max_gpus_per_user while nobody within it needs the room."),
		field("utilization_policy", &f.UtilizationPolicy, utilizationPolicy, "Stops any of its runs when a GPU goes unused."),
		field("default_image", &f.DefaultImage, image, "The image of jobs that would otherwise run directly on the host."),
		field("allow_host_access", &f.AllowHostAccess, optional(boolean), "false forbids jobs on the host itself, privileged ones and host mounts."),
		field("health_check", &f.HealthCheck, exactText, "A shell command that must succeed on a host for it to take jobs."),
		field("env", &f.Env, envForm, "Variables for every job of an SSH fleet."),
		field("ssh_config", &f.SSHConfig, sshConfig, "Your own hosts. This makes it an SSH fleet."),
	}, f.cloudKeys())
}

func (f *Fleet) cloudKeys() []key {
	return slices.Concat([]key{
		field("nodes", &f.Nodes, fleetNodes, "How many machines to rent, such as 2 or 0..8. This makes it a cloud fleet."),
		field("resources", &f.Resources, resources, "What each machine must have."),
		field("retry", &f.Retry, retryForm, "Has no effect: a fleet always keeps trying to rent its nodes."),
		legacyRetryKey,
		field("idle_duration", &f.IdleDuration, anyLimit, "How long a machine may idle before it is given back. The default is 3d."),
		field("max_hourly_spend", &f.MaxHourlySpend, dollars, "The most dollars an hour for all of the fleet's machines."),
	}, f.CloudSelector.keys(), f.OfferPolicy.keys())
}

var fleetObject = object[Fleet]{
	name: string(TypeFleet),
	keys: (*Fleet).keys,
	check: func(v value, f *Fleet) {
		if f.Borrowing {
			v.require("max_gpus_per_user", "say how many GPUs each user is guaranteed, beyond which they borrow")
		}
		switch {
		case v.has("ssh_config"):
			v.exclude("ssh_config", "remove it, as it is for cloud fleets", keyNames(new(Fleet).cloudKeys())...)
		case v.has("nodes"):
			v.exclude("nodes", "set it on runs, as only SSH fleets have env", "env")
			if v.has("retry") {
				v.get("retry").key().warn("retry has no effect on a fleet, which always keeps trying to rent its nodes", "remove it")
			}
		case v.lacks("ssh_config"):
			v.require("nodes", "add nodes, such as 0..4, to rent machines, or ssh_config for your own hosts")
		}
	},
	misplaced: func(name string) string {
		if slices.Contains(strings.Fields("hosts user port identity_file proxy_jump network"), name) {
			return "put " + name + " under ssh_config"
		}
		return misplacedKey(TypeFleet, name)
	},
}
