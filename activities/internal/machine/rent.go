package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

const (
	// bootDeadline is how long a rented machine has to let Berth in. Marketplace hosts can spend most of it pulling an image.
	bootDeadline = 30 * time.Minute
	// sshdDeadline is how long a container that runs has to start sshd. A provider may restart one that exits, and never say so.
	sshdDeadline = 10 * time.Minute
)

func (a Activities) rental(instance store.Instance) cloud.Rental {
	return cloud.Rental{
		Project: instance.Project, Backend: instance.Backend, Region: instance.Region, Name: instance.MachineName,
		Journal: journal{name: instance.MachineName, load: a.Store.Journal, swap: a.Store.SwapJournal},
	}
}

// Provision rents the instance's offer and waits for the machine's address.
func (a Activities) Provision(ctx context.Context, in wire.InstanceInput) (wire.Stage, error) {
	return a.during(ctx, in, func(ctx context.Context, instance store.Instance) error {
		if instance.Hostname != "" {
			return nil
		}
		request, err := a.createRequest(ctx, instance)
		if fault, ok := errors.AsType[unfit](err); ok {
			return a.failRental(ctx, instance, fault)
		} else if err != nil {
			return err
		}
		booting, cancel := context.WithDeadline(ctx, instance.CreatedAt.Time().Add(bootDeadline))
		defer cancel()
		machine, err := a.boot(booting, instance, request)
		switch {
		case err == nil && machine.State == backend.Running:
			return a.recordAddress(ctx, instance, machine, request.Cluster != "")
		case err == nil:
			return a.failEnded(ctx, instance, fmt.Errorf("the machine did not start: %s", cmp.Or(machine.Message, string(machine.State))), machine.Interrupted)
		case ctx.Err() != nil:
			return err
		case booting.Err() != nil:
			return a.failUnbooted(ctx, instance)
		case cloud.Retryable(err):
			return errors.Join(err, a.setMessage(ctx, instance, err.Error()))
		default:
			return a.failRental(ctx, instance, err)
		}
	}, api.InstanceProvisioning)
}

func (a Activities) boot(ctx context.Context, instance store.Instance, request cloud.Request) (backend.Machine, error) {
	request.OnDoubt = func(cause error) {
		_ = a.setMessage(ctx, instance, "Finding out whether it was created, after: "+cause.Error()) // a lost message must not fail the rental
	}
	machine, err := a.Market.Acquire(ctx, a.rental(instance), request)
	if err != nil {
		return machine, err
	}
	if _, err := a.startBill(ctx, instance); err != nil || machine.State == backend.Running {
		return machine, err
	}
	return a.Market.AwaitAddress(ctx, a.rental(instance), func(progress backend.Machine) {
		_ = a.setMessage(ctx, instance, cmp.Or(progress.Message, "Booting")) // a lost message must not fail the rental
	})
}

// failUnbooted gives up on a machine whose time is up, with the last that its provider said.
func (a Activities) failUnbooted(ctx context.Context, instance store.Instance) error {
	latest, err := a.Store.Instance(ctx, instance.ID)
	if err != nil {
		return err
	}
	return a.failStart(ctx, instance, fmt.Errorf("it did not boot within %s: %s", spec.Duration(bootDeadline), cmp.Or(latest.Message, "the provider said nothing")))
}

// failEnded gives up on a new machine that its provider has ended. Being outbid says nothing of the host.
func (a Activities) failEnded(ctx context.Context, instance store.Instance, why error, reclaimed bool) error {
	if reclaimed {
		return a.failRental(ctx, instance, why)
	}
	return a.failStart(ctx, instance, why)
}

// startBill reports whether a machine was made, and if so puts it on the bill from when it was asked for.
// It goes by the journal, since a create's reply may have been lost, or have come while berthd was down.
func (a Activities) startBill(ctx context.Context, instance store.Instance) (bool, error) {
	since, err := a.rental(instance).BilledSince(ctx)
	if err != nil || since.IsZero() {
		return false, err
	}
	_, err = a.Store.EditInstance(ctx, instance.ID, func(i *store.Instance) (string, error) {
		if i.RentedAt != 0 {
			return "", store.ErrUnchanged
		}
		i.RentedAt = store.At(since)
		return "Created at " + i.Backend + " as " + i.MachineName, nil
	})
	return true, err
}

func (a Activities) recordAddress(ctx context.Context, instance store.Instance, machine backend.Machine, inCluster bool) error {
	_, err := a.edit(ctx, instance, func(i *store.Instance) (string, error) {
		if !inCluster { // whose machines must stay at the site of their quotes
			i.Rental.V.Zone = machine.Zone
		}
		i.Hostname, i.InternalIP, i.Message = machine.SSHHost, machine.InternalIP, "Waiting for SSH"
		i.Price = cmp.Or(machine.Price, i.Price)
		return "", a.Store.SetTarget(i, host.Target{
			Hostname: machine.SSHHost, Port: machine.SSHPort, User: machine.SSHUser, PrivateKey: a.Store.Identity().SSHPrivateKey,
		})
	})
	return err
}

// awaitLogin checks a new machine until it passes. Its sshd and its key often come up well after its address.
func (a Activities) awaitLogin(ctx context.Context, instance store.Instance) error {
	began := time.Now()
	for pause := firstRevive; ; pause = min(2*pause, 5*time.Second) {
		err := a.check(ctx, instance)
		if err == nil {
			a.noteStart(ctx, instance, offers.Ready)
		}
		fault, ok := errors.AsType[unfit](err)
		if !ok {
			return err
		}
		if early := errors.Is(fault, host.ErrUnreachable) || errors.Is(fault, host.ErrAuth); !early || time.Since(instance.CreatedAt.Time()) > bootDeadline {
			return a.failStart(ctx, instance, fault)
		}
		if instance.Rental.V.Host.Container && time.Since(began) > sshdDeadline {
			return a.failStart(ctx, instance, fmt.Errorf("its container started no sshd within %s, for which its image must run as root: %w", spec.Duration(sshdDeadline), fault))
		}
		if why, reclaimed := a.ended(ctx, instance); why != "" {
			return a.failEnded(ctx, instance, errors.New(why), reclaimed)
		}
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
}

// ended says how the provider has ended a machine, and is empty if it has not or cannot be asked.
func (a Activities) ended(ctx context.Context, instance store.Instance) (why string, reclaimed bool) {
	machine, err := a.Market.Status(ctx, a.rental(instance))
	words := ""
	if machine.Message != "" {
		words = " (" + machine.Message + ")"
	}
	switch {
	case err != nil, machine.State == backend.Booting, machine.State == backend.Running:
		return "", false
	case machine.State == backend.Reclaimed, machine.Interrupted, instance.Spot:
		return "the provider reclaimed it" + words, true
	default:
		return "the provider reports it " + string(machine.State) + words, false
	}
}
