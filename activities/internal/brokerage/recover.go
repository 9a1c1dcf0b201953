package brokerage

import (
	"context"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Recover builds a broker's state from SQL. Whatever is written after it reads is also signalled.
func (a Activities) Recover(ctx context.Context, broker wire.BrokerEpoch) (wire.Recovery, error) {
	var recovery wire.Recovery
	var err error
	if recovery.Epoch, err = a.Store.BeginEpoch(ctx, broker); refusal.KindOf(err) == refusal.NotFound {
		return recovery, temporal.NewNonRetryableApplicationError(err.Error(), "NoProject", nil)
	} else if err != nil {
		return recovery, err
	}
	if err := a.restoreFleets(ctx, broker.Project, &recovery); err != nil {
		return recovery, err
	}
	claimants, err := a.Store.Claimants(ctx, broker.Project)
	if err != nil {
		return recovery, err
	}
	for _, claimant := range claimants {
		restoreClaimant(&recovery, broker.Project, claimant)
	}
	return recovery, a.trim(ctx, &recovery.State)
}

func (a Activities) restoreFleets(ctx context.Context, project string, recovery *wire.Recovery) error {
	holdings, err := inventory.Read(ctx, a.Store, project)
	if err != nil {
		return err
	}
	for _, fleet := range holdings.Fleets {
		if fleet.Gone {
			continue
		}
		recovery.State.PutFleet(fleet.Fleet)
		if filled, err := inventory.Filled(ctx, a.Store, project, fleet.Fleet); err != nil {
			return err
		} else if filled {
			recovery.State.MarkFilled(fleet.Name)
		}
	}
	for _, host := range holdings.Hosts {
		recovery.State.PutHost(host.Host, time.Now())
		if host.Evict {
			recovery.Evicting = append(recovery.Evicting, host.ID)
		}
	}
	return nil
}

func restoreClaimant(recovery *wire.Recovery, project string, claimant store.Claimant) {
	request := *claimant.Request.V
	request.Project, request.Priority, request.PriorityVersion = project, claimant.Priority, claimant.PriorityVersion
	lease := claimant.Lease.V
	if lease == nil {
		recovery.State.Enqueue(request)
		return
	}
	lease.Request = request
	if claimant.Attempts > 1 { // max_duration counts from the latest
		lease.Since = claimant.LastJobAt.Time()
	}
	recovery.State.AddLease(*lease)
	if claimant.Attempts == 0 {
		recovery.Unstarted = append(recovery.Unstarted, lease.ID)
	}
}

// trim denies the requests that a broker would have denied for their size, had it seen them. With them, the result could
// be more than Temporal accepts.
func (a Activities) trim(ctx context.Context, s *state.State) error {
	denials := s.Overflow(nil, placement.Unlimited)
	for _, denial := range denials {
		notice := wire.Notice{LeaseRef: wire.LeaseRef{Replica: denial.Key.Replica, Seq: denial.Seq}, Message: denial.Message}
		if err := a.notify(ctx, wire.Denied, wire.RunNotice{RunID: denial.Key.Run, Notice: notice}); err != nil {
			return err
		}
	}
	s.Apply(placement.Decision{Denials: denials})
	return nil
}
