package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/wire"
)

// maxFailedBoots is how many machines for each of its nodes are paid for and never come up before a run that
// does not retry gives up. A mistyped image would otherwise be tried on every host of a marketplace.
const maxFailedBoots = 3

// failRental gives up on a machine, and has the broker avoid whatever would fail in the same way.
func (a Activities) failRental(ctx context.Context, instance store.Instance, why error) error {
	order := instance.Rental.V
	avoid := offers.SetAside(offers.OfferOf(order.Quote), why)
	message := fmt.Sprintf("%s from %s in %s could not be had: %v", instance.InstanceType, instance.Backend, instance.Region, why)
	if order.RunID != "" {
		if err := a.Store.RecordEvent(ctx, instance.Project, order.RunID, message); err != nil {
			return err
		}
		if err := a.denyAfterFailedBoots(ctx, instance, message); err != nil {
			return err
		}
	}
	_, err := a.edit(ctx, instance, func(i *store.Instance) (string, error) {
		i.Status, i.Message, i.Rental.V.Avoid = api.InstanceTerminating, message, avoid
		return message, nil
	})
	return err
}

// failStart is failRental for a machine that was made and did not come up.
func (a Activities) failStart(ctx context.Context, instance store.Instance, why error) error {
	a.noteStart(ctx, instance, offers.Failed)
	return a.failRental(ctx, instance, why)
}

// denyAfterFailedBoots ends the wait of the run that a failing instance was rented for, if that has cost enough.
func (a Activities) denyAfterFailedBoots(ctx context.Context, failing store.Instance, message string) error {
	if billed, err := a.startBill(ctx, failing); !billed || err != nil {
		return err
	}
	claimants, err := a.Store.Claimants(ctx, failing.Project)
	if err != nil {
		return err
	}
	for _, claimant := range claimants {
		request := claimant.Request.V
		if request.Key.Run != failing.Rental.V.RunID || request.Wait || claimant.Lease.V != nil {
			continue
		}
		if err := a.denyIfSpent(ctx, failing, request, message); err != nil {
			return err
		}
	}
	return nil
}

func (a Activities) denyIfSpent(ctx context.Context, failing store.Instance, request *placement.Request, message string) error {
	instances, err := a.Store.ListInstances(ctx, store.Window{Project: failing.Project, From: store.At(request.Queued), To: store.Now()})
	failedBoots := len(slices.DeleteFunc(instances, func(i store.Instance) bool {
		return i.RentedAt == 0 || i.Rental.V.RunID != request.Key.Run || i.Rental.V.Avoid == "" && i.ID != failing.ID
	}))
	if err != nil || failedBoots < maxFailedBoots*request.Shape.Nodes() {
		return err
	}
	run, err := a.Store.Run(ctx, request.Key.Run)
	if err != nil {
		return err
	}
	err = signals.ToRun(ctx, a.Workflows, run, wire.Denied, wire.Notice{
		LeaseRef: wire.LeaseRef{Replica: request.Key.Replica, Seq: request.Seq},
		Message:  fmt.Sprintf("%d machines were rented for it, and none came up. The last: %s", failedBoots, message),
	})
	if errors.Is(err, signals.ErrNoWorkflow) {
		return nil
	}
	return err
}
