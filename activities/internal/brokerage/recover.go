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
		// Every project that joins a pool leaves such a broker, so it is not logged as an error.
		return recovery, temporal.NewApplicationErrorWithOptions(err.Error(), wire.NoProject,
			temporal.ApplicationErrorOptions{NonRetryable: true, Category: temporal.ApplicationErrorCategoryBenign})
	} else if err != nil {
		return recovery, err
	}
	sharing, err := inventory.Sharing(ctx, a.Store, broker.Project)
	if err != nil {
		return recovery, err
	}
	projects := []string{broker.Project}
	if sharing.Pool != "" {
		projects = nil
		for _, rules := range sharing.Projects {
			projects = append(projects, rules.Name)
		}
	}
	if err := a.restoreSharing(ctx, sharing, &recovery.State); err != nil {
		return recovery, err
	}
	for _, project := range projects {
		if err := a.restoreProject(ctx, project, &recovery); err != nil {
			return recovery, err
		}
	}
	return recovery, a.trim(ctx, &recovery.State)
}

func (a Activities) restoreSharing(ctx context.Context, sharing placement.Sharing, s *state.State) error {
	if len(sharing.Projects) == 0 {
		return nil
	}
	s.SetSharing(sharing)
	uses, err := inventory.PastUses(ctx, a.Store, &sharing, time.Now())
	for _, use := range uses {
		s.AddPastUse(use)
	}
	return err
}

func (a Activities) restoreProject(ctx context.Context, project string, recovery *wire.Recovery) error {
	if err := a.restoreFleets(ctx, project, recovery); err != nil {
		return err
	}
	claimants, err := a.Store.Claimants(ctx, project)
	for _, claimant := range claimants {
		restoreClaimant(recovery, project, claimant)
	}
	return err
}

func (a Activities) restoreFleets(ctx context.Context, project string, recovery *wire.Recovery) error {
	stored, err := inventory.Read(ctx, a.Store, project)
	if err != nil {
		return err
	}
	known := stored
	if recovery.State.Sharing().Pool != "" {
		known = stored.InPool()
	}
	for i, fleet := range known.Fleets {
		if fleet.Gone {
			continue
		}
		recovery.State.PutFleet(fleet.Fleet)
		if filled, err := inventory.Filled(ctx, a.Store, project, stored.Fleets[i].Fleet); err != nil {
			return err
		} else if filled {
			recovery.State.MarkFilled(fleet.Name)
		}
	}
	for _, host := range known.Hosts {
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
	if recovery.State.Sharing().Pool != "" {
		request.Shape = request.Shape.InPool(project)
	}
	if request.NewPoints() > 0 {
		if claimant.Unstarted > 0 {
			recovery.State.Enqueue(request.WithPoints(claimant.Unstarted))
		}
		return
	}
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
