package brokerage_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/sshtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// serve recovers a broker, and provisions what its first pass grants.
func (r *rig) serve(broker string) (wire.BrokerEpoch, *wire.Recovery) {
	recovery, err := r.Recover(r.t.Context(), wire.BrokerEpoch{Project: broker, Epoch: int64(store.Now())})
	require.NoError(r.t, err)
	epoch, now := wire.BrokerEpoch{Project: broker, Epoch: recovery.Epoch}, time.Now()
	plan := planner.Decide(&recovery.State, now, placement.Unlimited, nil)
	decision := plan.Decision(&recovery.State, now, &planner.Sequence{Last: now.UnixMicro()})
	recovery.State.Apply(decision)
	for _, grant := range decision.Grants {
		lease, _ := recovery.State.Lease(grant.Lease)
		lease.Request.Shape = nil
		result, err := r.Provision(r.t.Context(), wire.Provisioning{BrokerEpoch: epoch, Lease: lease})
		require.NoError(r.t, err)
		require.Zero(r.t, result)
	}
	return epoch, &recovery
}

func (r *rig) enqueue(keys string) placement.Request {
	_, request := r.createRun(keys)
	require.NoError(r.t, r.Store.RecordDemands(r.t.Context(), demandOf(request)))
	return request
}

func TestJoiningAndLeavingAPoolKeepsEveryLeaseAndPlace(t *testing.T) {
	eachStore(t, func(t *testing.T, _ storetest.Database, newRig func(*testing.T) *rig) {
		owner, guest, ctx := newRig(t), newRig(t), t.Context()
		owner.applyFleet(&spec.Fleet{Type: spec.TypeFleet, Name: "lab"}, sshtest.Start(t, sshtest.Config{}))
		held, first, second := owner.enqueue(""), guest.enqueue(""), guest.enqueue("")
		alone, _ := owner.serve(owner.project)

		accept := func(spec.Pool, store.PoolParts) error { return nil }
		pool := spec.Pool{Name: "campus", Fleets: []string{owner.project + "/lab"}, Projects: []spec.PoolProject{{Name: owner.project}, {Name: guest.project}}}
		require.NoError(t, owner.Store.SetPool(ctx, pool, accept))
		require.ErrorIs(t, owner.Store.CheckEpoch(ctx, alone), store.ErrFenced)
		_, err := owner.Recover(ctx, wire.BrokerEpoch{Project: owner.project, Epoch: int64(store.Now())})
		require.ErrorContains(t, err, "no project to serve")

		together, pooled := owner.serve(wire.PoolBroker("campus"))
		leases := pooled.State.Leases()
		require.Equal(t, []placement.Key{held.Key, first.Key}, []placement.Key{leases[0].Request.Key, leases[1].Request.Key})
		require.NotEqual(t, leases[0].Nodes[0].Blocks, leases[1].Nodes[0].Blocks)

		pool.Projects = pool.Projects[:1]
		require.NoError(t, owner.Store.SetPool(ctx, pool, accept))
		require.ErrorIs(t, owner.Store.CheckEpoch(ctx, together), store.ErrFenced)
		require.NoError(t, owner.Store.RecordDemands(ctx, []wire.Demand{{Key: held.Key, Seq: wire.LastSeq}}))
		leaving, pooled := owner.serve(wire.PoolBroker("campus"))
		require.Equal(t, 1, pooled.State.LeaseCount(), "a project that is leaving takes no free block")
		awaited, err := owner.Store.LetLeave(ctx, guest.project)
		require.NoError(t, err)
		require.Equal(t, []store.Crossing{{Project: guest.project, Run: "run-1", HostProject: owner.project, Fleet: "lab"}}, awaited)
		require.NoError(t, owner.Store.CheckEpoch(ctx, leaving), "a try that fails disturbs no broker")

		require.NoError(t, owner.Store.RecordDemands(ctx, []wire.Demand{{Key: first.Key, Seq: wire.LastSeq}}))
		awaited, err = owner.Store.LetLeave(ctx, guest.project)
		require.NoError(t, err)
		require.Empty(t, awaited)
		stale, err := owner.Store.StaleBrokers(ctx)
		require.NoError(t, err)
		require.ElementsMatch(t, []string{guest.project, wire.PoolBroker("campus")}, stale)
		_, apart := guest.serve(guest.project)
		require.Equal(t, second.Submitted, apart.State.Requests()[0].Submitted)
		require.Empty(t, apart.State.Hosts())
	})
}

func TestARecoveredBrokerKnowsThePastUseOfJobs(t *testing.T) {
	eachStore(t, func(t *testing.T, _ storetest.Database, newRig func(*testing.T) *rig) {
		r := newRig(t)
		r.applyFleet(&spec.Fleet{Type: spec.TypeFleet, Name: "lab"}, sshtest.Start(t, sshtest.Config{}))
		request := r.enqueue("")
		_, recovery := r.serve(r.project)
		lease := recovery.State.Leases()[0]
		job, err := r.Store.BeginJob(t.Context(), r.project, store.Job{
			ID: store.NewID(), RunID: request.Key.Run, Attempt: 1, LeaseID: lease.ID, InstanceID: lease.Nodes[0].Host, GPUs: 4,
		}, nil)
		require.NoError(t, err)
		job.FinishedAt = store.At(job.CreatedAt.Time().Add(2 * time.Hour))
		_, err = r.Store.EndJob(t.Context(), r.project, job, store.JobEnd{Outcome: wire.Outcome{Ending: wire.Exited}})
		require.NoError(t, err)

		require.NoError(t, r.Store.SetPolicy(t.Context(), r.project, *parse(t, "{type: policy, fair_share: {half_life: 1h}}").Policy))
		_, recovery = r.serve(r.project)
		used := planner.RecentUse(&recovery.State, job.FinishedAt.Time().Add(time.Hour))
		require.InEpsilon(t, placement.Accrued(4, 2*time.Hour, time.Hour)/2, used[placement.Owner{Project: r.project, User: "user-1"}], 0.001)
	})
}
