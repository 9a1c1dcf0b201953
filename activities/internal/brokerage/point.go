package brokerage

import (
	"context"
	"time"

	"github.com/berth-run/berth/activities/internal/experiment"
	"github.com/berth-run/berth/activities/internal/handoff"
	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
)

// provisionPoint is Provision for a lease that is to start a sweep's next point. The point's workflow begins with its grant.
func (a Activities) provisionPoint(ctx context.Context, in wire.Provisioning, claims []claim) (wire.Provisioned, error) {
	lease, sweepID := in.Lease, in.Lease.Request.SweepID()
	sweep, err := a.Store.LatestRevision(ctx, sweepID)
	if err != nil {
		return wire.Provisioned{}, err
	}
	fate, err := a.Store.SettlePoint(ctx, in.BrokerEpoch, lease, sweep.Config, a.claimAll(ctx, lease, claims))
	switch {
	case err != nil:
		return wire.Provisioned{}, final(err)
	case fate.Superseded != nil:
		return wire.Provisioned{Superseded: fate.Superseded}, nil
	case fate.Withdrawn:
		result, message, err := a.withdraw(ctx, lease.Request.Project, claims)
		if err != nil {
			return result, err
		}
		return result, a.Store.RecordEvent(ctx, lease.Request.Project, sweepID, message)
	}
	point, err := a.Store.Run(ctx, lease.Request.Key.Run)
	if err != nil {
		return wire.Provisioned{}, err
	}
	revision, err := a.Store.Revision(ctx, point.ID, 1)
	if err != nil {
		return wire.Provisioned{}, err
	}
	metrics.ObserveWait(point.Project, time.Since(lease.Request.Queued))
	defer handoff.DelayResult(ctx)
	grant := grantOf(lease, claims)
	if started, err := a.Workflows.StartRun(ctx, point, submission.TermsOf(point, revision), &grant); started || err != nil {
		return wire.Provisioned{}, err
	}
	return wire.Provisioned{}, reconcile.Signal(ctx, a.Plant, point, wire.Grant, grant) // a repair may have started it without
}

// announceFailure has a sweep stop its other points at max_failures, while the one that failed is still saving its files.
func (a Activities) announceFailure(ctx context.Context, pointID string) error {
	point, err := a.Store.Run(ctx, pointID)
	if err != nil {
		return err
	}
	return experiment.Activities(a).WakeSweep(ctx, point.SweepID)
}
