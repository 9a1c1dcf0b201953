package brokerage

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/activities/internal/handoff"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/wire"
)

const (
	// claimDeadline is how long a lease's hosts have to answer. Each of a gang's adds claimPerNode, since one process asks them all.
	claimDeadline = 20 * time.Second
	claimPerNode  = 50 * time.Millisecond
	// wakeAfter is when a claim is slow enough to wake the run ahead of its grant.
	wakeAfter = 250 * time.Millisecond
)

// claim is the outcome for one node of a lease.
type claim struct {
	instance store.Instance
	blocks   []int
	err      error
}

// ProvisionAll sees every lease through even if one fails, so that none waits for the repeat.
func (a Activities) ProvisionAll(ctx context.Context, all []wire.Provisioning) ([]wire.Provisioned, error) {
	results := make([]wire.Provisioned, len(all))
	var leases errgroup.Group
	for i, in := range all {
		leases.Go(func() (err error) {
			results[i], err = a.Provision(ctx, in)
			return err
		})
	}
	return results, leases.Wait()
}

// Provision claims a lease's blocks on every host, and grants all of them or none. It returns an
// error only when it does not know the outcome, and is then repeated.
func (a Activities) Provision(ctx context.Context, in wire.Provisioning) (wire.Provisioned, error) {
	if err := a.Store.CheckEpoch(ctx, in.BrokerEpoch); err != nil { // or its claim could take blocks from its successor's lease
		return wire.Provisioned{}, final(err)
	}
	lease := in.Lease
	claims := make([]claim, len(lease.Nodes))
	for rank, node := range lease.Nodes {
		instance, err := a.Store.Instance(ctx, node.Host)
		if claims[rank] = (claim{instance: instance, blocks: node.Blocks}); err != nil {
			return wire.Provisioned{}, err
		}
	}
	if lease.SweepSeq > 0 {
		return a.provisionPoint(ctx, in, claims)
	}
	run, err := a.Store.Run(ctx, lease.Request.Key.Run)
	if err != nil {
		return wire.Provisioned{}, err
	}
	wake := time.AfterFunc(wakeAfter, func() {
		if err := signals.ToRun(ctx, a.Workflows, run, wire.Wake, refOf(lease)); err != nil && ctx.Err() == nil {
			slog.Warn("a run was not woken ahead of its grant", "run", run.ID, "error", err)
		}
	})
	admits := a.claimAll(ctx, lease, claims)
	wake.Stop()

	fate, err := a.Store.SettleLease(ctx, in.BrokerEpoch, lease, admits)
	switch {
	case err != nil:
		return wire.Provisioned{}, final(err)
	case fate.Superseded != nil:
		return wire.Provisioned{Superseded: fate.Superseded}, nil
	case fate.Withdrawn:
		result, message, err := a.withdraw(ctx, run.Project, claims)
		if err != nil {
			return result, err
		}
		return result, reconcile.Signal(ctx, a.Plant, run, wire.Withdrawn, wire.Notice{LeaseRef: refOf(lease), Message: message, HostFault: len(result.Unwell) > 0})
	}
	metrics.ObserveWait(run.Project, time.Since(lease.Request.Queued))
	defer handoff.DelayResult(ctx)
	return wire.Provisioned{}, reconcile.Signal(ctx, a.Plant, run, wire.Grant, grantOf(lease, claims))
}

func refOf(lease placement.Lease) wire.LeaseRef {
	return wire.LeaseRef{Replica: lease.Request.Key.Replica, Seq: lease.Request.Seq, Lease: lease.ID}
}

func grantOf(lease placement.Lease, claims []claim) wire.Granted {
	grant := wire.Granted{LeaseRef: refOf(lease)}
	for rank, node := range lease.Nodes {
		grant.Nodes = append(grant.Nodes, wire.Node{InstanceID: node.Host, Instance: claims[rank].instance.Name})
	}
	if len(lease.Nodes) == 1 { // a gang's jobs read theirs from SQL, since all of them might not fit in a signal
		grant.Nodes[0].Blocks, grant.Nodes[0].GPUs = lease.Nodes[0].Blocks, lease.Nodes[0].GPUs
	}
	return grant
}

// claimAll asks every host, and returns an admission that refuses all nodes unless every one accepted. A claim that is
// not used needs no undoing: a later lease takes it over.
func (a Activities) claimAll(ctx context.Context, lease placement.Lease, claims []claim) store.Admission {
	ctx, cancel := context.WithTimeout(ctx, claimDeadline+claimPerNode*time.Duration(len(lease.Nodes)-1))
	defer cancel()
	var all sync.WaitGroup
	for rank, node := range lease.Nodes {
		all.Go(func() {
			machine, err := a.Host(claims[rank].instance)
			if err == nil {
				err = machine.Claim(ctx, host.Lease{ID: lease.ID, Blocks: node.Blocks})
			}
			claims[rank].err = err
		})
	}
	all.Wait()
	claimed := !slices.ContainsFunc(claims, func(c claim) bool { return c.err != nil })
	return func(i store.Instance, blocks []int, request *placement.Request) bool {
		return claimed && inventory.Admits(i, blocks, request)
	}
}

// withdraw works out for the broker which hosts are the cause, and for the run why it is back in the queue.
func (a Activities) withdraw(ctx context.Context, project string, claims []claim) (_ wire.Provisioned, message string, _ error) {
	result, why := wire.Provisioned{Withdrawn: true}, "its host went out of service"
	for _, c := range claims {
		var err error
		if c.err != nil && !errors.Is(c.err, host.ErrLeaseLost) {
			why = c.instance.Name + ": it did not take the job" // a guest of a pool does not learn how the host is reached
			if c.instance.Project == project {
				why = c.instance.Name + ": " + health.DescribeRefusal(c.err)
			}
			c.instance, err = health.AfterRefusal(ctx, a.Plant, c.instance, c.err)
		} else {
			c.instance, err = a.Store.Instance(ctx, c.instance.ID)
		}
		open := c.instance.Status == api.InstanceReady && !c.instance.Drained
		switch {
		case err != nil:
			return result, "", err
		case open && !inventory.InService(c.instance, c.blocks...):
			why = c.instance.Name + ": " + c.instance.SeenBy(project).Health().Message
			result.Unwell = append(result.Unwell, inventory.Host(c.instance))
		case c.err != nil || !open:
			result.Failed = append(result.Failed, inventory.Host(c.instance))
		}
	}
	return result, "Provisioning failed, and it keeps its place in the queue (" + why + ")", nil
}
