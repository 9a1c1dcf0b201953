package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/cloud/boot"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// bootDeadline is how long a rented machine has to let Berth in. Marketplace hosts can spend most of it pulling an image.
const bootDeadline = 30 * time.Minute

// journal keeps a rental's progress in its row.
type journal struct {
	store *store.Store
	name  string
}

func (j journal) Load(ctx context.Context) (string, error) {
	text, _, err := j.store.Journal(ctx, j.name)
	return text, err
}

func (j journal) Swap(ctx context.Context, previous, next string) (bool, error) {
	return j.store.SwapJournal(ctx, j.name, previous, next)
}

func (a Activities) rental(instance store.Instance) cloud.Rental {
	return cloud.Rental{
		Project: instance.Project, Backend: instance.Backend, Region: instance.Region, Name: instance.MachineName,
		Journal: journal{a.Store, instance.MachineName},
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
			return a.failRental(ctx, instance, backend.Invalid, fault)
		} else if err != nil {
			return err
		}
		booting, cancel := context.WithDeadline(ctx, instance.CreatedAt.Time().Add(bootDeadline))
		defer cancel()
		machine, err := a.boot(booting, instance, request)
		switch kind := backend.KindOf(err); {
		case err == nil:
			return a.recordAddress(ctx, instance, machine)
		case ctx.Err() != nil:
			return err
		case booting.Err() != nil:
			return a.failRental(ctx, instance, backend.NoCapacity, fmt.Errorf("it did not boot within %s", spec.Duration(bootDeadline)))
		case kind == backend.Transient, kind == backend.Unavailable:
			return errors.Join(err, a.say(ctx, instance, err.Error()))
		default:
			return a.failRental(ctx, instance, kind, err)
		}
	}, api.InstanceProvisioning)
}

func (a Activities) boot(ctx context.Context, instance store.Instance, request cloud.Request) (backend.Machine, error) {
	machine, err := a.Market.Acquire(ctx, a.rental(instance), request)
	if err != nil {
		return machine, err
	}
	if _, err := a.startBill(ctx, instance); err != nil || machine.State == backend.Running {
		return machine, err
	}
	machine, err = a.Market.AwaitAddress(ctx, a.rental(instance), func(progress backend.Machine) {
		_ = a.say(ctx, instance, cmp.Or(progress.Message, "Booting")) // only a courtesy
	})
	if err == nil && machine.State != backend.Running {
		err = backend.Errorf(backend.NoCapacity, "the machine did not start: %s", cmp.Or(machine.Message, string(machine.State)))
	}
	return machine, err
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
			return "", store.Unchanged
		}
		i.RentedAt = store.At(since)
		return "Created at " + i.Backend + " as " + i.MachineName, nil
	})
	return true, err
}

func (a Activities) recordAddress(ctx context.Context, instance store.Instance, machine backend.Machine) error {
	_, err := a.edit(ctx, instance, func(i *store.Instance) (string, error) {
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
	for pause := firstRevive; ; pause = min(2*pause, 5*time.Second) {
		err := a.check(ctx, instance)
		fault, ok := errors.AsType[unfit](err)
		if !ok {
			return err
		}
		if early := errors.Is(fault, host.ErrUnreachable) || errors.Is(fault, host.ErrAuth); !early || time.Since(instance.CreatedAt.Time()) > bootDeadline {
			return a.failRental(ctx, instance, backend.NoCapacity, fault)
		}
		if why, _ := a.ended(ctx, instance); why != "" {
			return a.failRental(ctx, instance, backend.NoCapacity, errors.New(why))
		}
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
}

// ended says how the provider has ended a machine, and is empty if it has not or cannot be asked.
func (a Activities) ended(ctx context.Context, instance store.Instance) (why string, reclaimed bool) {
	machine, err := a.Market.Status(ctx, a.rental(instance))
	switch {
	case err != nil, machine.State == backend.Booting, machine.State == backend.Running:
		return "", false
	case machine.State == backend.Reclaimed, machine.Interrupted, instance.Spot:
		return "the provider reclaimed it", true
	default:
		return "the provider reports it " + string(machine.State), false
	}
}

func (a Activities) createRequest(ctx context.Context, instance store.Instance) (cloud.Request, error) {
	order, identity := instance.Rental.V, a.Store.Identity()
	var request cloud.Request
	request.Offer, request.SSHPublicKey, request.Tags = offers.OfferOf(order.Quote), identity.SSHPublicKey, map[string]string{}
	row, err := a.Store.Fleet(ctx, instance.Project, instance.Fleet)
	if err != nil {
		return request, err
	}
	fleet, err := a.Store.FleetConfig(row)
	if err != nil {
		return request, err
	}
	run, err := a.runFor(ctx, order.Rental)
	if err != nil {
		return request, err
	}
	maps.Copy(request.Tags, fleet.Tags)
	maps.Copy(request.Tags, run.Tags)
	if fleet.Placement == spec.PlacementCluster {
		request.Cluster = identity.ID + "/" + instance.Project + "/" + instance.Fleet
	}
	if !order.Host.Container {
		return request, nil
	}
	rules := placement.FleetOf(fleet)
	setup, err := launch.On(placement.ShapeOf(run, false), &order.Host, &rules)
	if err != nil {
		return request, unfit{err}
	}
	request.Image = a.Images.For(setup.Mode, run, fleet)
	request.Login, err = a.registryAuth(ctx, instance.Project, run, fleet)
	return request, err
}

// runFor returns the configuration that a machine is rented for. A fleet's own machines get an empty one.
func (a Activities) runFor(ctx context.Context, order wire.Rental) (*spec.Run, error) {
	if order.RunID == "" {
		return &spec.Run{Type: spec.TypeTask}, nil
	}
	revision, err := a.Store.LatestRevision(ctx, order.RunID)
	for err == nil && revision.Number > 1 && placement.ShapeOf(revision.Config, false).Runtime != order.Runtime {
		revision, err = a.Store.Revision(ctx, order.RunID, revision.Number-1)
	}
	return revision.Config, err
}

func (a Activities) registryAuth(ctx context.Context, project string, run *spec.Run, fleet *spec.Fleet) (*boot.Login, error) {
	if run.RegistryAuth == nil {
		return nil, nil
	}
	secrets, err := a.Store.Secrets(ctx, project)
	if err != nil {
		return nil, err
	}
	login := spec.Run{Type: run.Type, Env: run.Env, RegistryAuth: run.RegistryAuth}
	if login, err = login.Expand(spec.JobContext{Secrets: secrets, FleetEnv: fleet.Env}); err != nil {
		return nil, unfit{err}
	}
	return &boot.Login{Username: login.RegistryAuth.Username, Password: login.RegistryAuth.Password}, nil
}
