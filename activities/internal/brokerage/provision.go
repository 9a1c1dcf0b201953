package brokerage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/berth-run/berth/activities/internal/handoff"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/placement"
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

// Provision claims a lease's blocks on every host, and grants all of them or none. It returns an
// error only when it does not know the outcome, and is then repeated.
func (a Activities) Provision(ctx context.Context, in wire.Provisioning) (wire.Provisioned, error) {
	lease := in.Lease
	run, err := a.Store.Run(ctx, lease.Request.Key.Run)
	if err != nil {
		return wire.Provisioned{}, err
	}
	ref := wire.LeaseRef{Replica: lease.Request.Key.Replica, Seq: lease.Request.Seq, Lease: lease.ID}
	claims := make([]claim, len(lease.Nodes))
	for rank, node := range lease.Nodes {
		claims[rank].blocks = node.Blocks
		if claims[rank].instance, err = a.Store.Instance(ctx, node.Host); err != nil {
			return wire.Provisioned{}, err
		}
	}
	wake := time.AfterFunc(wakeAfter, func() {
		if err := signals.ToRun(ctx, a.Workflows, run, wire.Wake, ref); err != nil && ctx.Err() == nil {
			slog.Warn("a run was not woken ahead of its grant", "run", run.ID, "error", err)
		}
	})
	claimed := a.claimAll(ctx, lease, claims)
	wake.Stop()

	fate, err := a.Store.SettleLease(ctx, in.BrokerEpoch, lease, func(i store.Instance, blocks []int, request *placement.Request) bool {
		return claimed && inventory.Admits(i, blocks, request)
	})
	switch {
	case err != nil:
		return wire.Provisioned{}, final(err)
	case fate.Superseded != nil:
		return wire.Provisioned{Superseded: fate.Superseded}, nil
	case fate.Withdrawn:
		return a.withdraw(ctx, run, ref, claims)
	}
	grant := wire.Granted{LeaseRef: ref}
	for rank, node := range lease.Nodes {
		grant.Nodes = append(grant.Nodes, wire.Node{InstanceID: node.Host, Instance: claims[rank].instance.Name})
	}
	if len(lease.Nodes) == 1 { // a gang's jobs read theirs from SQL, since all of them might not fit in a signal
		grant.Nodes[0].Blocks, grant.Nodes[0].GPUs = lease.Nodes[0].Blocks, lease.Nodes[0].GPUs
	}
	metrics.ObserveWait(in.Project, time.Since(lease.Request.Queued))
	defer handoff.DelayResult(ctx)
	return wire.Provisioned{}, toRun(ctx, a, run, wire.Grant, grant)
}

// claimAll reports whether every host accepted. A claim that is not used needs no undoing: a later lease takes it over.
func (a Activities) claimAll(ctx context.Context, lease placement.Lease, claims []claim) bool {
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
	for _, c := range claims {
		if c.err != nil {
			return false
		}
	}
	return true
}

// withdraw tells the broker which hosts are the cause, and the run why it is back in the queue.
func (a Activities) withdraw(ctx context.Context, run store.Run, ref wire.LeaseRef, claims []claim) (wire.Provisioned, error) {
	result, why := wire.Provisioned{Withdrawn: true}, "its host went out of service"
	for _, c := range claims {
		var err error
		if c.err != nil && !errors.Is(c.err, host.ErrLeaseLost) {
			why = fmt.Sprintf("%s: %v", c.instance.Name, c.err)
			c.instance, err = health.AfterRefusal(ctx, a.Plant, c.instance, c.err)
		} else {
			c.instance, err = a.Store.Instance(ctx, c.instance.ID)
		}
		open := c.instance.Status == api.InstanceReady && !c.instance.Drained
		switch {
		case err != nil:
			return result, err
		case open && !inventory.InService(c.instance, c.blocks...):
			why = c.instance.Name + ": " + c.instance.Health().Message
			result.Unwell = append(result.Unwell, inventory.Host(c.instance))
		case c.err != nil || !open:
			result.Failed = append(result.Failed, inventory.Host(c.instance))
		}
	}
	notice := wire.Notice{
		LeaseRef: ref, Message: "Provisioning failed, and it keeps its place in the queue (" + why + ")", HostFault: len(result.Unwell) > 0,
	}
	return result, toRun(ctx, a, run, wire.Withdrawn, notice)
}
