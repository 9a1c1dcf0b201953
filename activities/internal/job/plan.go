package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"

	"github.com/google/shlex"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/secret"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// plan is what a job is to be, worked out from its order. It holds secrets, and so never leaves the activity.
type plan struct {
	order wire.JobOrder
	run   store.Run
	// own is the job's instance, and ips has the address of each of the lease's, by ID.
	own   store.Instance
	ips   map[string]string
	fleet *spec.Fleet
	// config has its references replaced, unless there is a problem.
	config *spec.Run
	masks  []string
	job    host.Job
	// image is zero unless the host's Docker needs one.
	image placement.ImageKey
	// work is of the configuration as it was written.
	work string
	// problem is why the job cannot be started.
	problem error
}

func (p *plan) node() wire.Node          { return p.order.Nodes[p.order.Rank] }
func (p *plan) instance() store.Instance { return p.own }

// share is the part of its host that the job has.
func (p *plan) share() float64 {
	return min(float64(len(p.node().Blocks))/float64(max(p.instance().Blocks, 1)), 1)
}

func (p *plan) row() store.Job {
	order, instance := p.order, p.instance()
	return store.Job{
		ID: order.ID(), RunID: order.RunID, Replica: order.Replica, Attempt: order.Attempt, Rank: order.Rank, Revision: order.Revision,
		LeaseID: order.Lease, InstanceID: instance.ID, Blocks: store.JSON[[]int]{V: p.node().Blocks},
		GPUs:  inventory.Hardware(instance).GPUs * len(p.node().Blocks) / max(instance.Blocks, 1),
		Price: instance.Price * p.share(), Work: p.work, Uncollected: keepsFiles(p.config),
		Tagged: store.JSON[store.Tagged]{V: store.Tagged{Tags: p.config.Tags}},
	}
}

func (a *Activities) planJob(ctx context.Context, order wire.JobOrder) (*plan, error) {
	p, err := a.load(ctx, order)
	if err != nil {
		return nil, err
	}
	values, err := a.jobContext(ctx, p)
	if err != nil {
		return nil, err
	}
	for _, repo := range p.config.Repos {
		p.hide(host.Repo{URL: repo.URL}.Secrets()...)
	}
	if p.problem == nil {
		p.problem = a.describe(p, values)
	}
	return p, a.addPeers(ctx, p)
}

// hide has values masked in the job's log and messages.
func (p *plan) hide(values ...string) {
	for _, value := range values {
		p.masks = append(p.masks, secret.Masks(value)...)
	}
}

func (a *Activities) load(ctx context.Context, order wire.JobOrder) (*plan, error) {
	run, err := a.Store.Run(ctx, order.RunID)
	if err != nil {
		return nil, err
	}
	revision, err := a.Store.Revision(ctx, order.RunID, order.Revision)
	if err != nil {
		return nil, err
	}
	p := &plan{order: order, run: run, config: revision.Config, work: workOf(run.Project, revision.Config, order.Rank)}
	if err := a.loadNodes(ctx, p); err != nil {
		return nil, err
	}
	fleet, err := a.Store.Fleet(ctx, p.instance().Project, p.instance().Fleet)
	if err != nil {
		return nil, err
	}
	p.fleet, err = a.Store.FleetConfig(fleet)
	return p, err
}

// loadNodes completes an order that leaves its nodes to the lease's row, and reads their instances.
func (a *Activities) loadNodes(ctx context.Context, p *plan) (err error) {
	if len(p.order.Nodes) == 0 {
		lease, err := a.Store.HeldLease(ctx, p.run.Project, p.run.ID, p.order.Lease)
		if err != nil {
			return err
		}
		for _, node := range lease.Nodes {
			p.order.Nodes = append(p.order.Nodes, wire.Node{InstanceID: node.Host, Blocks: node.Blocks, GPUs: node.GPUs})
		}
		if p.order.Env == nil {
			p.order.Env = lease.HookEnv
		}
	}
	if p.own, err = a.Store.Instance(ctx, p.node().InstanceID); err != nil || len(p.order.Nodes) == 1 {
		p.ips = map[string]string{p.own.ID: p.own.InternalIP}
		return err
	}
	ids := make([]string, len(p.order.Nodes))
	for rank, node := range p.order.Nodes {
		ids[rank] = node.InstanceID
	}
	p.ips, err = a.Store.InternalIPs(ctx, ids)
	return err
}

// describe fills in the job as its host is to run it.
func (a *Activities) describe(p *plan, values spec.JobContext) error {
	machine, fleet := inventory.Host(p.instance()).Host, placement.FleetOf(p.fleet)
	shape := placement.ShapeOf(p.config, p.run.ByAdmin)
	how, err := launch.On(shape, &machine, &fleet)
	if err != nil {
		return err
	}
	p.image = launch.ImageOn(shape, &machine, &fleet)
	expanded, err := p.config.Expand(values)
	if err != nil {
		return err
	}
	config := &expanded
	p.config = config
	group := groupOf(config, p.order.Rank)
	p.job = host.Job{
		ID: p.order.ID(), Lease: host.Lease{ID: p.order.Lease, Blocks: p.node().Blocks},
		Commands: group.Commands, Shell: config.Shell, WorkingDir: config.WorkingDir, Env: p.environment(), Hostfile: p.hostfile(),
		KeepAlive: config.Type == spec.TypeDevEnvironment, ImageEnv: machine.Container, Confined: fleet.NoHostAccess,
		GPUsByID: p.instance().Health().LostGPU, HasInputs: len(config.Inputs) > 0, KeepsFiles: keepsFiles(config),
	}
	if config.Checkpoint != nil {
		p.job.Checkpoint = path.Clean(config.Checkpoint.Path)
	}
	for _, port := range group.Ports {
		p.job.Ports = append(p.job.Ports, port.ContainerPort)
	}
	if config.Type == spec.TypeService {
		p.job.Ports = []int{launch.ServicePort(config)}
	}
	if how.Mode == launch.Venv || how.Mode == launch.ServerImage {
		p.job.Python = config.Python
	}
	for _, index := range p.node().GPUs {
		gpus := p.instance().Facts.V.GPUs
		if index >= len(gpus) {
			return fmt.Errorf("%s no longer has GPU %d", p.instance().Name, index)
		}
		p.job.GPUs = append(p.job.GPUs, gpus[index])
	}
	a.addCode(p)
	entrypoint, err := shlex.Split(config.Entrypoint)
	if err != nil {
		return fmt.Errorf("entrypoint: %w", err)
	}
	if image := a.Images.Given(p.instance().Facts.V.Arch, p.job.GPUs).For(how.Mode, config, p.fleet); image != "" && !machine.Container {
		p.contain(image, entrypoint, how, group.Resources)
	} else if len(entrypoint) > 0 {
		p.job.Commands = []string{shellWords(append(entrypoint, p.job.Commands...))}
	}
	return nil
}

func groupOf(config *spec.Run, rank int) spec.Group {
	groups := config.NodeGroups()
	for _, group := range groups {
		if rank -= group.Nodes; rank < 0 {
			return group
		}
	}
	return groups[len(groups)-1]
}

func (a *Activities) addCode(p *plan) {
	archive := func(hash, path string) host.Archive {
		open := func(ctx context.Context) (io.ReadCloser, error) { return a.Store.OpenUpload(ctx, p.run.Project, hash) }
		return host.Archive{SHA256: hash, Path: cmp.Or(path, "."), Open: open}
	}
	for _, repo := range p.config.Repos {
		if repo.Upload == "" {
			p.job.Repo = &host.Repo{
				URL: repo.URL, Branch: repo.Branch, Hash: repo.Hash, Path: cmp.Or(repo.Path, "."),
				IfExists: host.IfExists(repo.IfExists), SingleBranch: p.config.SingleBranchOrDefault(),
			}
			continue
		}
		code := archive(repo.Upload, repo.Path)
		code.IsRepo, code.IfExists = true, host.IfExists(repo.IfExists)
		p.job.Archives = append(p.job.Archives, code)
	}
	for _, file := range p.config.Files {
		p.job.Archives = append(p.job.Archives, archive(file.Upload, file.Path))
	}
}

func (p *plan) contain(image string, entrypoint []string, how launch.Setup, resources spec.Resources) {
	config := p.config
	// A nested dockerd would share the host's bridge and firewall rules.
	hostNetwork := how.HostNetwork || p.share() == 1 && !p.job.Confined && !config.Docker
	container := &host.Container{
		Image: image, Entrypoint: entrypoint, User: config.User, Privileged: config.Privileged, Docker: config.Docker,
		ShmBytes: resources.ShmSize.Bytes(), HostNetwork: hostNetwork, EnvIsPublic: len(p.masks) == 0,
	}
	if auth := config.RegistryAuth; auth != nil {
		container.RegistryAuth = &host.RegistryAuth{Username: auth.Username, Password: auth.Password}
	}
	if facts := p.instance().Facts.V; p.share() < 1 {
		container.CPUs, container.MemoryBytes = float64(facts.CPUs)*p.share(), int64(float64(facts.MemoryMiB<<20)*p.share())
	}
	for _, volume := range config.Volumes {
		if volume.Name == "" { // mountVolumes adds the others
			container.Mounts = append(container.Mounts, host.Mount{HostPath: volume.InstancePath, Path: volume.Path})
		}
	}
	p.job.Container = container
}
