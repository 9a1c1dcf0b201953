package machine

import (
	"context"
	"log/slog"
	"time"

	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/store"
)

const noteDeadline = 10 * time.Second

var processStarted = time.Now()

// noteStart records how a new machine's start ended, for the ranking of offers. Only the first word on a machine counts.
// It fails nothing, since a machine matters more than its record.
func (a Activities) noteStart(ctx context.Context, instance store.Instance, outcome offers.Outcome) {
	if instance.Facts.V.CPUs > 0 { // it has been ready before
		return
	}
	// A machine that has become ready has left its activity's stage, which cancels that.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteDeadline)
	defer cancel()
	began, err := a.rental(instance).BilledSince(ctx)
	if err == nil && began.After(processStarted) { // time in which berthd was down is not the host's
		order := instance.Rental.V
		err = a.Store.RecordStart(ctx, instance.ID, offers.Start{
			Place: offers.PlaceOf(offers.OfferOf(order.Quote)), Image: order.Host.Image, Outcome: outcome, Took: time.Since(began), EndedAt: time.Now(),
		})
	}
	if err != nil {
		slog.Warn("a machine's start was not recorded", "instance", instance.Name, "error", err)
	}
}
