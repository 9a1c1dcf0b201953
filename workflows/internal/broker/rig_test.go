package broker_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows/internal/broker"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

const tick = time.Millisecond

// rig stands in for a broker's runs, hosts and clouds.
type rig struct {
	*virtual.World
	t        testing.TB
	recovery wire.Recovery
	// claimTakes is how long each host needs to answer, and broken lists those that then refuse.
	claimTakes map[string]time.Duration
	broken     map[string]bool
	quotes     []placement.Quote
	// withdrawOnce makes the next provision fail, with these hosts to blame.
	withdrawOnce []wire.HostUpdate
	// cloudDownUntil is how long searches fail.
	cloudDownUntil time.Duration

	// provisions counts every lease of every call. granted has each run once, in the order of the leases.
	provisions int
	// shared has the hosts of the leases of each call that had several.
	shared   [][]string
	granted  []string
	leaseIDs []int64
	held     map[string]placement.Lease
	released map[string]bool
	actions  []wire.Action
	searches []time.Duration
	// carriedSizes has the length of what each execution took over.
	carriedSizes []int
	onAction     func(wire.Action)
}

func shapeOf(t testing.TB, keys string) *placement.Shape {
	config, _, err := spec.Parse("", []byte("type: task\ncommands: [train]\nresources: {gpu: 1}\n"+keys))
	require.NoError(t, err)
	return placement.ShapeOf(config.Run, false)
}

func labHost(id string, gpus int) placement.Host {
	return placement.Host{
		ID: id, Name: id, Version: 1, Fleet: "lab", Status: placement.Ready, Blocks: gpus,
		Hardware: placement.Hardware{CPUs: 64, MemoryGB: 512, GPUs: gpus, GPUName: "H100", GPUVendor: "nvidia", GPUMemoryGB: 80},
	}
}

func newRig(t testing.TB, hosts ...placement.Host) *rig {
	r := &rig{World: virtual.New(t), t: t, held: map[string]placement.Lease{}, released: map[string]bool{}, onAction: func(wire.Action) {}}
	r.recovery.State.PutFleet(placement.Fleet{Name: "lab", Version: 1, Cluster: true})
	for _, host := range hosts {
		r.recovery.State.PutHost(host, virtual.Epoch)
	}
	virtual.ServeSlowly(r.World, wire.Recover, func(_ wire.BrokerEpoch, reply func(wire.Recovery)) {
		r.After(100*tick, func() { reply(r.recovery) })
	})
	virtual.ServeSlowly(r.World, wire.Provision, r.provision)
	virtual.ServeSlowly(r.World, wire.ProvisionAll, r.provisionAll)
	virtual.Serve(r.World, wire.Dispatch, func(in wire.ActionBatch) (wire.None, error) {
		for _, action := range in.Actions {
			r.actions = append(r.actions, action)
			r.onAction(action)
		}
		return wire.None{}, nil
	})
	virtual.Serve(r.World, wire.FindOffers, r.findOffers)
	return r
}

func (r *rig) provision(in wire.Provisioning, reply func(wire.Provisioned)) {
	r.provisions++
	lease, host := in.Lease, in.Lease.Nodes[0].Host
	r.After(r.claimTakes[host]+tick, func() {
		if failed := r.withdrawOnce; failed != nil {
			r.withdrawOnce = nil
			reply(wire.Provisioned{Withdrawn: true, Failed: failed})
			return
		}
		if r.broken[host] {
			reply(wire.Provisioned{Withdrawn: true, Failed: []wire.HostUpdate{{Host: placement.Host{ID: host, Status: placement.Unreachable}}}})
			return
		}
		r.grant(lease)
		reply(wire.Provisioned{})
	})
}

func (r *rig) provisionAll(all []wire.Provisioning, reply func([]wire.Provisioned)) {
	results, pending := make([]wire.Provisioned, len(all)), len(all)
	var hosts []string
	for i, in := range all {
		hosts = append(hosts, in.Lease.Nodes[0].Host)
		r.provision(in, func(result wire.Provisioned) {
			results[i] = result
			if pending--; pending == 0 {
				reply(results)
			}
		})
	}
	r.shared = append(r.shared, hosts)
}

// grant checks that no block gets a second owner, and no run a second lease.
func (r *rig) grant(lease placement.Lease) {
	run := lease.Request.Key.Run
	if earlier, has := r.held[run]; has || r.released[run] {
		if has && earlier.ID != lease.ID {
			r.t.Errorf("%s got a second lease", run)
		}
		return
	}
	for owner, other := range r.held {
		if other.Nodes[0].Host == lease.Nodes[0].Host && other.Nodes[0].Blocks[0] == lease.Nodes[0].Blocks[0] {
			r.t.Errorf("%s got the block of %s", run, owner)
		}
	}
	// Activities that start together run in any order.
	i, _ := slices.BinarySearch(r.leaseIDs, lease.ID)
	r.held[run], r.granted, r.leaseIDs = lease, slices.Insert(r.granted, i, run), slices.Insert(r.leaseIDs, i, lease.ID)
}

func (r *rig) demand(run string, priority int, shape *placement.Shape) wire.Demand {
	now, key := virtual.Epoch.Add(r.Now()), placement.Key{Run: run}
	return wire.Demand{Key: key, Seq: 1, Request: &placement.Request{
		Key: key, Seq: 1, Priority: priority, Submitted: now, Queued: now, User: "user-1", Wait: true, Shape: shape,
	}}
}

// submit requests one GPU for count runs, a moment apart, and returns their names.
func (r *rig) submit(at time.Duration, prefix string, count, priority int) []string {
	var runs []string
	shape := shapeOf(r.t, "")
	for i := range count {
		run := prefix + strconv.Itoa(i)
		runs = append(runs, run)
		r.At(at+time.Duration(i)*10*time.Microsecond, func() { virtual.Signal(r.World, wire.Request, r.demand(run, priority, shape)) })
	}
	return runs
}

func (r *rig) release(run string) {
	delete(r.held, run)
	r.released[run] = true
	virtual.Signal(r.World, wire.Release, wire.Demand{Key: placement.Key{Run: run}, Seq: wire.LastSeq})
}

func (r *rig) announce(update wire.HostUpdate) {
	virtual.Signal(r.World, wire.Capacity, wire.Holdings{Hosts: []wire.HostUpdate{update}})
}

// runUntil returns the broker's state at a time.
func (r *rig) runUntil(end time.Duration) *state.State {
	r.At(end, r.Cancel)
	measured := func(ctx workflow.Context, in wire.BrokerInput) error {
		r.carriedSizes = append(r.carriedSizes, len(in.Carried))
		return broker.Workflow(ctx, in)
	}
	env := virtual.Run(r.World, wire.BrokerWorkflow, measured, wire.BrokerInput{Project: "main"})
	require.True(r.t, temporal.IsCanceledError(env.GetWorkflowError()), "the broker ended with %v", env.GetWorkflowError())
	reply, err := env.QueryWorkflow(wire.SnapshotQuery)
	require.NoError(r.t, err)
	snapshot := &state.State{}
	require.NoError(r.t, reply.Get(snapshot))
	return snapshot
}
