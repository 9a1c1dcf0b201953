package brokerage

import (
	"cmp"
	"context"
	"fmt"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Dispatch carries out a broker's actions in order.
func (a Activities) Dispatch(ctx context.Context, in wire.ActionBatch) (wire.None, error) {
	for _, action := range in.Actions {
		var err error
		switch {
		case action.Deny != nil:
			err = a.deny(ctx, in.BrokerEpoch, *action.Deny)
		case action.Evict != nil:
			err = a.evict(ctx, in.BrokerEpoch, *action.Evict)
		case action.Filled != nil:
			project, name := ownFleet(in.BrokerEpoch, action.Filled.Name)
			err = a.Store.MarkFleetFilled(ctx, project, wire.FilledFleet{Name: name, Version: action.Filled.Version})
		case action.Rent != nil:
			err = a.rent(ctx, in.BrokerEpoch, *action.Rent)
		case action.Retire != nil:
			err = a.retire(ctx, in.BrokerEpoch, *action.Retire)
		}
		if err != nil {
			return wire.None{}, final(err)
		}
	}
	return wire.None{}, nil
}

// ownFleet is the project and the plain name of a fleet that a broker names.
func ownFleet(broker wire.BrokerEpoch, fleet string) (project, name string) {
	project, name = placement.SplitFleet(fleet)
	return cmp.Or(project, broker.Project), name
}

// deny first checks the epoch: a broker that has been shut out may lack fleets that its successor has.
func (a Activities) deny(ctx context.Context, broker wire.BrokerEpoch, notice wire.RunNotice) error {
	if err := a.Store.CheckEpoch(ctx, broker); err != nil {
		return err
	}
	return a.notify(ctx, wire.Denied, notice)
}

func (a Activities) notify(ctx context.Context, signal wire.Signal[wire.Notice], notice wire.RunNotice) error {
	run, err := a.Store.Run(ctx, notice.RunID)
	if refusal.KindOf(err) == refusal.NotFound { // a point that is still to be made; the broker tells it again once it is
		return nil
	} else if err != nil {
		return err
	}
	return reconcile.Signal(ctx, a.Plant, run, signal, notice.Notice)
}

// evict stores an eviction before it signals it, so that a successor counts on those blocks and evicts nobody else for them.
func (a Activities) evict(ctx context.Context, broker wire.BrokerEpoch, eviction wire.Eviction) error {
	if err := a.Store.RecordEviction(ctx, broker, eviction); err != nil {
		return err
	}
	return a.notify(ctx, wire.Evict, eviction.RunNotice)
}

// rent gives a machine its durable name, and starts the workflow that creates it and answers for its deletion.
func (a Activities) rent(ctx context.Context, broker wire.BrokerEpoch, order wire.Rental) error {
	project, fleet := ownFleet(broker, order.Host.Fleet)
	order.Fleet, order.Host.Fleet = fleet, fleet
	h := order.Host
	instance, err := a.Store.RecordRental(ctx, broker, store.Instance{
		ID: h.ID, Project: project, Fleet: h.Fleet, Number: h.Index, Name: h.Name, Status: api.InstanceProvisioning,
		BlocksWanted: h.Blocks, Blocks: h.Blocks, SealedTarget: []byte{}, WorkflowID: wire.InstanceID(project, h.Name, h.ID),
		Backend: h.Backend, Region: h.Region, InstanceType: h.InstanceType, Spot: h.Spot, Price: h.Price,
		Rental:      store.JSON[*store.Rental]{V: &store.Rental{Rental: order}},
		MachineName: cloud.MachineName(a.Store.Identity().ID, h.ID), CreatedAt: store.Now(),
	}, fmt.Sprintf("Renting %s: %s from %s in %s, at $%.4g an hour", h.Name, h.InstanceType, h.Backend, h.Region, h.Price))
	if err != nil || instance.Version > 1 { // a later version shows that its workflow has been at work
		return err
	}
	return a.Workflows.ToInstance(ctx, instance, wire.Refresh)
}

var retirements = map[placement.RetireReason]string{
	placement.RetireIdle:      "it was idle for its idle_duration",
	placement.RetireUnwanted:  "no run wants it any more",
	placement.RetireOverLimit: "its fleet is over its limit",
	placement.RetireReplaced:  "a waiting run needs another kind of machine in its place",
	placement.RetireGangShort: "the other machines of its gang could not be rented",
	placement.RetireUnhealthy: "it is unhealthy",
	placement.RetireBudget:    "its project's budget is spent",
	placement.RetireNoFleet:   "its fleet was deleted",
}

func (a Activities) retire(ctx context.Context, broker wire.BrokerEpoch, retirement wire.Retirement) error {
	instance, err := a.Store.RetireInstance(ctx, broker, retirement.InstanceID, store.GivenBack+retirements[retirement.Reason])
	if err != nil || instance.Status == api.InstanceTerminated {
		return err
	}
	return a.Workflows.ToInstance(ctx, instance, wire.Refresh)
}
