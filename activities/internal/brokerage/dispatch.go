package brokerage

import (
	"context"
	"fmt"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Dispatch carries out a broker's errands in order.
func (d Desk) Dispatch(ctx context.Context, in wire.Errands) (wire.None, error) {
	for _, errand := range in.Errands {
		var err error
		switch {
		case errand.Deny != nil:
			err = d.notify(ctx, wire.Denied, *errand.Deny)
		case errand.Evict != nil:
			err = d.notify(ctx, wire.Evict, *errand.Evict)
		case errand.Rent != nil:
			err = d.rent(ctx, in.Reign, *errand.Rent)
		case errand.Retire != nil:
			err = d.retire(ctx, in.Reign, *errand.Retire)
		}
		if err != nil {
			return wire.None{}, final(err)
		}
	}
	return wire.None{}, nil
}

func (d Desk) notify(ctx context.Context, signal wire.Signal[wire.Notice], notice wire.RunNotice) error {
	run, err := d.Store.Run(ctx, notice.RunID)
	if err != nil {
		return err
	}
	return toRun(ctx, d, run, signal, notice.Notice)
}

// rent gives a machine its durable name, and starts the workflow that creates it and answers for its deletion.
func (d Desk) rent(ctx context.Context, reign wire.Reign, order wire.Rental) error {
	h := order.Host
	instance, err := d.Store.RecordRental(ctx, reign, store.Instance{
		ID: h.ID, Project: reign.Project, Fleet: h.Fleet, Number: h.Index, Name: h.Name, Status: api.InstanceProvisioning,
		BlocksWanted: h.Blocks, Blocks: h.Blocks, SealedTarget: []byte{}, WorkflowID: wire.InstanceID(reign.Project, h.Name, h.ID),
		Backend: h.Backend, Region: h.Region, InstanceType: h.InstanceType, Spot: h.Spot, Price: h.Price,
		Rental:      store.JSON[*store.Rental]{V: &store.Rental{Rental: order}},
		MachineName: cloud.MachineName(d.Store.Identity().ID, h.ID), CreatedAt: store.Now(),
	}, fmt.Sprintf("Renting %s: %s from %s in %s, at $%.4g an hour", h.Name, h.InstanceType, h.Backend, h.Region, h.Price))
	if err != nil || instance.Version > 1 { // a later version shows that its workflow has been at work
		return err
	}
	return d.Courier.ToInstance(ctx, instance, wire.Refresh)
}

var retirements = map[placement.RetireReason]string{
	placement.RetireIdle:      "it was idle for its idle_duration",
	placement.RetireUnwanted:  "no run wants it any more",
	placement.RetireOverLimit: "its fleet is over its limit",
	placement.RetireReplaced:  "a waiting run needs another kind of machine in its place",
	placement.RetireGangShort: "the other machines of its gang could not be rented",
	placement.RetireNoFleet:   "its fleet was deleted",
}

func (d Desk) retire(ctx context.Context, reign wire.Reign, retirement wire.Retirement) error {
	instance, err := d.Store.RetireInstance(ctx, reign, retirement.InstanceID, "Giving it back: "+retirements[retirement.Reason])
	if err != nil || instance.Status == api.InstanceTerminated {
		return err
	}
	return d.Courier.ToInstance(ctx, instance, wire.Refresh)
}
