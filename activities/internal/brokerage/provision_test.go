package brokerage_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/sshtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// provisioning is a rig with two hosts, a broker of epoch 1, and a gang that waits for both.
type provisioning struct {
	*rig
	servers   []*sshtest.Server
	instances []store.Instance
	run       store.Run
	request   placement.Request
}

func newProvisioning(t *testing.T, r *rig) *provisioning {
	p := &provisioning{rig: r, servers: []*sshtest.Server{sshtest.Start(t, sshtest.Config{}), sshtest.Start(t, sshtest.Config{})}}
	p.instances = r.applyFleet(&spec.Fleet{Type: spec.TypeFleet, Name: "lab", Placement: spec.PlacementCluster}, p.servers...)
	p.run, p.request = r.createRun("nodes: 2")
	require.NoError(t, r.Store.RecordDemands(t.Context(), demandOf(p.request)))
	r.recoverAt(1)
	return p
}

func (p *provisioning) provision(id int64) (wire.Provisioned, error) {
	lease := placement.Lease{ID: id, Request: p.request, Since: time.Now()}
	lease.Request.Shape = nil
	for _, instance := range p.instances {
		lease.Nodes = append(lease.Nodes, placement.Node{Host: instance.ID, Blocks: []int{1}, Of: 2})
	}
	return p.Provision(p.t.Context(), wire.Provisioning{BrokerEpoch: wire.BrokerEpoch{Project: p.project, Epoch: 1}, Lease: lease})
}

func TestProvision(t *testing.T) {
	eachStore(t, func(t *testing.T, _ storetest.Database, newRig func(*testing.T) *rig) {
		t.Run("grants the same lease however often it is repeated", func(t *testing.T) {
			p := newProvisioning(t, newRig(t))
			for range 2 {
				result, err := p.provision(7)
				require.NoError(t, err)
				require.Zero(t, result)
			}
			grant := wire.Granted{LeaseRef: wire.LeaseRef{Seq: 1, Lease: 7}, Nodes: []wire.Node{
				{InstanceID: p.instances[0].ID, Instance: "lab-0"}, {InstanceID: p.instances[1].ID, Instance: "lab-1"},
			}}
			require.Equal(t, []wire.Granted{grant, grant}, received(p.rig, p.run, wire.Grant))

			recovery := p.recoverAt(2)
			lease, _ := recovery.State.Lease(7)
			require.Equal(t, p.request.Shape.Key(), lease.Request.Shape.Key())
			require.Equal(t, []int64{7}, recovery.Unstarted, "no job shows that the grant arrived")
			require.Zero(t, recovery.State.Waiting())
		})
		t.Run("grants nothing of a gang when one host is down", func(t *testing.T) {
			p := newProvisioning(t, newRig(t))
			p.servers[1].Close()
			result, err := p.provision(7)
			require.NoError(t, err)
			require.True(t, result.Withdrawn)
			require.Len(t, result.Failed, 1)
			require.Equal(t, p.instances[1].ID, result.Failed[0].ID)
			require.Equal(t, placement.Unreachable, result.Failed[0].Status)
			require.Empty(t, received(p.rig, p.run, wire.Grant))
			require.Contains(t, received(p.rig, p.run, wire.Withdrawn)[0].Message, "lab-1")

			recovery := p.recoverAt(2)
			require.Empty(t, recovery.State.Leases())
			require.Equal(t, 1, recovery.State.Waiting(), "it keeps its place")
		})
		t.Run("blames a finding that the broker had not heard of, so that the run waits", func(t *testing.T) {
			p := newProvisioning(t, newRig(t))
			_, err := p.Store.EditInstance(t.Context(), p.instances[1].ID, func(i *store.Instance) (string, error) {
				i.Condition.V.Findings = []condition.Finding{{Fault: host.Fault{Kind: host.FaultDisk, Detail: "the disk is full"}}}
				return "", nil
			})
			require.NoError(t, err)
			result, err := p.provision(7)
			require.NoError(t, err)
			require.Empty(t, result.Failed)
			require.Len(t, result.Unwell, 1)
			require.Equal(t, placement.Unhealthy, result.Unwell[0].Status)
			notice := received(p.rig, p.run, wire.Withdrawn)[0]
			require.True(t, notice.HostFault)
			require.Contains(t, notice.Message, "lab-1: the disk is full")
		})
		t.Run("returns the later demand of a run that has moved on", func(t *testing.T) {
			p := newProvisioning(t, newRig(t))
			release := wire.Demand{Key: p.request.Key, Seq: wire.LastSeq}
			require.NoError(t, p.Store.RecordDemands(t.Context(), []wire.Demand{release}))
			result, err := p.provision(7)
			require.NoError(t, err)
			require.Equal(t, wire.Provisioned{Superseded: &release}, result)
			require.Empty(t, received(p.rig, p.run, wire.Grant))
		})
		t.Run("is refused for good once another broker has recovered", func(t *testing.T) {
			p := newProvisioning(t, newRig(t))
			p.recoverAt(2)
			_, err := p.provision(7)
			var failure *temporal.ApplicationError
			require.ErrorAs(t, err, &failure)
			require.True(t, failure.NonRetryable())
			require.Equal(t, wire.Fenced, failure.Type())
			require.Empty(t, received(p.rig, p.run, wire.Grant))
			require.Empty(t, p.recoverAt(2).State.Leases())
		})
	})
}
