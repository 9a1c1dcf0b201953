package placement

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/spec"
)

// Shape is all that placement and the search for offers need to know of a run. It holds nothing secret.
type Shape struct {
	// Project is set only in a pool's broker.
	Project string `json:"project,omitempty"`
	// Groups are in rank order.
	Groups    []Group                 `json:"groups"`
	Fleets    []string                `json:"fleets,omitempty"`
	Instances []spec.InstanceSelector `json:"instances,omitempty"`
	Exclude   []spec.InstanceSelector `json:"exclude,omitempty"`
	// IgnoreDrain lets it have hosts and blocks that are drained or unhealthy, and keep them.
	IgnoreDrain bool `json:"ignore_drain,omitempty"`
	// Avoid is the ID of a host that it takes only if no other has room.
	Avoid string `json:"avoid,omitempty"`
	// Spread has it prefer the hosts with the fewest of its run's other replicas.
	Spread bool `json:"spread,omitempty"`
	// Local means that the owner is a server admin, who may use the local fleet.
	Local   bool    `json:"local,omitempty"`
	Runtime Runtime `json:"runtime,omitzero"`
	// Volumes are the only places where a run with NamedVolumes can be. ShapeOf leaves them to its caller.
	Volumes []VolumeSite `json:"volumes,omitempty"`

	// Selector has no tags.
	Selector spec.CloudSelector `json:"selector,omitzero"`
	Offers   spec.OfferPolicy   `json:"offers,omitzero"`
	// ReuseOnly is creation_policy: reuse.
	ReuseOnly bool `json:"reuse_only,omitempty"`
	// RentAfter and IdleDuration may be Forever.
	RentAfter    time.Duration `json:"rent_after,omitempty"`
	IdleDuration time.Duration `json:"idle_duration,omitempty"`

	// Lifetime is max_duration plus stop_duration, or zero where either is off.
	Lifetime time.Duration `json:"lifetime,omitempty"`
	// Endless marks a service or dev environment without a Lifetime.
	Endless bool `json:"endless,omitempty"`
	// Preemptible means that it may be interrupted for another run, and so may borrow.
	Preemptible bool `json:"preemptible,omitempty"`
	// ForFleet marks what a fleet rents for itself. It runs nothing, so it needs no image.
	ForFleet bool `json:"for_fleet,omitempty"`
}

// Group is a number of nodes that ask for the same.
type Group struct {
	Nodes     int            `json:"nodes"`
	Resources spec.Resources `json:"resources,omitzero"`
	// Ports are those that a node binds if it is on the host's network, ascending.
	Ports []int `json:"ports,omitempty"`
}

// Runtime is what a job needs from a host besides hardware.
type Runtime struct {
	// Image is a hash of the run's own image and its registry's user, or empty if it names no image.
	Image      string `json:"image,omitempty"`
	Python     string `json:"python,omitempty"`
	NVCC       bool   `json:"nvcc,omitempty"`
	Docker     bool   `json:"docker,omitempty"`
	Privileged bool   `json:"privileged,omitempty"`
	// Mounts means that it has host-path volumes, and NeedsMounts that one is not optional.
	Mounts      bool `json:"mounts,omitempty"`
	NeedsMounts bool `json:"needs_mounts,omitempty"`
	// NamedVolumes means that it mounts some.
	NamedVolumes bool `json:"named_volumes,omitempty"`
	// NeedsContainer means that it has a user, or must have a volume at another path than the host's.
	NeedsContainer bool `json:"needs_container,omitempty"`
	// NonRoot means that its user is not root.
	NonRoot bool `json:"non_root,omitempty"`
	// ImageCommand means that some node has neither commands nor an entrypoint, and runs its image's own.
	ImageCommand bool `json:"image_command,omitempty"`
	// HostRepo means that its repo's URL is not HTTP(S), and so is read with the host's own keys or files.
	HostRepo bool `json:"host_repo,omitempty"`
}

// Key is short, and the same for equal shapes in every release.
func (s *Shape) Key() string { return digest(encode(s)) }

// EncodedSize is the length of its JSON.
func (s *Shape) EncodedSize() int { return len(encode(s)) }

// Avoiding is the shape with another Avoid.
func (s *Shape) Avoiding(host string) *Shape {
	if s.Avoid == host {
		return s
	}
	other := *s
	other.Avoid = host
	return &other
}

// NamesHosts reports whether it tells apart hosts that differ only in their names.
func (s *Shape) NamesHosts() bool { return len(s.Instances) > 0 || len(s.Exclude) > 0 || s.Avoid != "" }

// Nodes is the number of ranks.
func (s *Shape) Nodes() int {
	nodes := 0
	for i := range s.Groups {
		nodes += s.Groups[i].Nodes
	}
	return nodes
}

// GroupOf is the group of a rank. For a rank that the shape lacks it is empty.
func (s *Shape) GroupOf(rank int) *Group {
	for i := range s.Groups {
		if rank -= s.Groups[i].Nodes; rank < 0 {
			return &s.Groups[i]
		}
	}
	return &Group{}
}

// EndIfStarted is when a run that started at a moment would be gone, or never.
func (s *Shape) EndIfStarted(at int64) int64 {
	if s.Lifetime <= 0 {
		return Never
	}
	return After(at, s.Lifetime)
}

// MinGPUs is the least that all its nodes see together.
func (s *Shape) MinGPUs() int {
	gpus := 0
	for i := range s.Groups {
		gpus += s.Groups[i].Nodes * s.Groups[i].MinGPUs()
	}
	return gpus
}

// MinGPUs is the least that one of its nodes sees.
func (g *Group) MinGPUs() int {
	if g.Resources.GPU == nil {
		return 0
	}
	return g.Resources.GPU.Count.MinOr(0)
}

// ShapeOf is the shape of one replica of a run. Its fleets are named as the configuration has them: see InProject.
func ShapeOf(run *spec.Run, ownerIsServerAdmin bool) *Shape {
	s := &Shape{
		Instances:    slices.Clone(run.Instances),
		Exclude:      slices.Clone(run.ExcludeInstances),
		IgnoreDrain:  run.IgnoreDrain,
		Local:        ownerIsServerAdmin,
		Runtime:      runtimeOf(run),
		Selector:     run.CloudSelector,
		Offers:       run.OfferPolicy,
		ReuseOnly:    run.CreationPolicy == spec.CreationReuse,
		RentAfter:    durationOf(run.RentAfterOrDefault()),
		IdleDuration: durationOf(run.IdleDurationOrDefault()),
		Preemptible:  run.PreemptibleOrDefault(),
		Spread:       run.MaxReplicas() > 1,
	}
	s.Selector.Tags = nil
	if limit, stop := run.MaxDurationOrDefault(), run.StopDurationOrDefault(); !limit.IsOff() && !stop.IsOff() {
		s.Lifetime = max(limit.Std()+stop.Std(), 0)
	}
	s.Endless = run.Type != spec.TypeTask && s.Lifetime == 0
	s.Fleets = slices.Compact(slices.Sorted(slices.Values(run.Fleets)))
	for _, g := range run.NodeGroups() {
		s.Groups = append(s.Groups, Group{Nodes: g.Nodes, Resources: g.Resources, Ports: portsOf(run, g)})
	}
	return s
}

func durationOf(d spec.Duration) time.Duration {
	if d.IsOff() {
		return Forever
	}
	return d.Std()
}

func runtimeOf(run *spec.Run) Runtime {
	r := Runtime{Python: run.Python, NVCC: run.NVCC, Docker: run.Docker, Privileged: run.Privileged}
	if run.Image != "" {
		identity := strconv.Quote(run.Image)
		if run.RegistryAuth != nil {
			identity += run.RegistryAuth.Username
		}
		r.Image = digest([]byte(identity))
		r.ImageCommand = run.Entrypoint == "" && run.Type != spec.TypeDevEnvironment &&
			slices.ContainsFunc(run.NodeGroups(), func(g spec.Group) bool { return len(g.Commands) == 0 })
	}
	if run.User != "" {
		r.NeedsContainer = true
		r.NonRoot = slices.ContainsFunc(strings.Split(run.User, ":"), func(name string) bool { return name != "root" && name != "0" })
	}
	for _, v := range run.Volumes {
		if v.Name != "" {
			r.NamedVolumes, r.NeedsContainer = true, true
			continue
		}
		r.Mounts, r.NeedsMounts = true, r.NeedsMounts || !v.Optional
		r.NeedsContainer = r.NeedsContainer || !v.Optional && v.InstancePath != v.Path
	}
	for _, repo := range run.Repos {
		scheme, _, _ := strings.Cut(strings.ToLower(repo.URL), "://")
		r.HostRepo = repo.URL != "" && scheme != "http" && scheme != "https"
	}
	return r
}

// ChoosesPort reports whether a service listens on whatever port BERTH_PORT names, so that its replicas
// can share a host's network.
func ChoosesPort(run *spec.Run) bool {
	mentions := func(text string) bool { return strings.Contains(text, "BERTH_PORT") }
	return run.Type == spec.TypeService && slices.ContainsFunc(run.Commands, mentions)
}

func portsOf(run *spec.Run, g spec.Group) []int {
	var ports []int
	for _, p := range g.Ports {
		ports = append(ports, p.ContainerPort)
	}
	if run.Port != 0 && !ChoosesPort(run) {
		ports = append(ports, run.Port)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// encode is the JSON of a value. It fails only on a NaN or an infinity, which no decoded message holds.
func encode[T *Shape | *Quote](value T) []byte {
	encoded, _ := json.Marshal(value) //workflowcheck:ignore JSON sorts map keys, so it is deterministic.
	return encoded
}

func digest(data []byte) string {
	sum := sha256.Sum256(data) //workflowcheck:ignore A hash is a pure function.
	return hex.EncodeToString(sum[:10])
}

// NeedsHostAccess reports whether the job could reach beyond its container.
func (r *Runtime) NeedsHostAccess() bool { return r.Privileged || r.Docker || r.Mounts || r.HostRepo }
