package brokerage

import (
	"context"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Recover builds a broker's state from SQL. Whatever is written after it reads is also signalled.
func (a Activities) Recover(ctx context.Context, broker wire.BrokerEpoch) (wire.Recovery, error) {
	recovery := wire.Recovery{Priorities: map[string]wire.Priority{}}
	var err error
	if recovery.Epoch, err = a.Store.BeginEpoch(ctx, broker); refusal.KindOf(err) == refusal.NotFound {
		return recovery, temporal.NewNonRetryableApplicationError(err.Error(), "NoProject", nil)
	} else if err != nil {
		return recovery, err
	}
	holdings, err := inventory.Read(ctx, a.Store, broker.Project)
	if err != nil {
		return recovery, err
	}
	for _, fleet := range holdings.Fleets {
		if !fleet.Gone {
			recovery.State.PutFleet(fleet.Fleet)
		}
	}
	for _, host := range holdings.Hosts {
		recovery.State.PutHost(host.Host, time.Now())
		if host.Evict {
			recovery.Evicting = append(recovery.Evicting, host.ID)
		}
	}
	claimants, err := a.Store.Claimants(ctx, broker.Project)
	for _, claimant := range claimants {
		restore(&recovery, claimant)
	}
	return recovery, err
}

func restore(recovery *wire.Recovery, claimant store.Claimant) {
	request := *claimant.Request.V
	request.Priority = claimant.Priority
	if claimant.PriorityVersion > 0 {
		recovery.Priorities[request.Key.Run] = wire.Priority{Value: claimant.Priority, Version: claimant.PriorityVersion}
	}
	lease := claimant.Lease.V
	if lease == nil {
		recovery.State.Enqueue(request)
		return
	}
	lease.Request = request
	recovery.State.AddLease(*lease)
	if !claimant.Started {
		recovery.Unstarted = append(recovery.Unstarted, lease.ID)
	}
}
