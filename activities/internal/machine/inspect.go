package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health"
	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// inspectDeadline bounds one look at a host, so that applying a fleet with a hung one returns.
const inspectDeadline = 30 * time.Second

// errHung is the fault of a host that answers, but on which an inspection does not end.
var errHung = fmt.Errorf("it answers, but its inspection did not end within %s", inspectDeadline)

// unfit is a host's own fault, in words for whoever runs it.
type unfit struct{ error }

func (u unfit) Unwrap() error { return u.error }

// Inspect checks a host and makes it ready, or records what is wrong with it.
func (a Activities) Inspect(ctx context.Context, in wire.InstanceInput) (wire.Stage, error) {
	return a.during(ctx, in, func(ctx context.Context, instance store.Instance) error {
		if instance.Rented() {
			return a.awaitLogin(ctx, instance)
		}
		err := a.check(ctx, instance)
		fault, ok := errors.AsType[unfit](err)
		if !ok {
			return err
		}
		status := api.InstanceFailed
		if (errors.Is(fault, host.ErrUnreachable) || errors.Is(fault, errHung)) && instance.Blocks > 0 {
			status = api.InstanceUnreachable // it has worked before, so keep trying
		}
		return a.recordFault(ctx, instance, status, fault)
	}, api.InstanceProvisioning, api.InstanceFailed)
}

func (a Activities) recordFault(ctx context.Context, read store.Instance, status api.InstanceStatus, fault error) error {
	message := fault.Error()
	if errors.Is(fault, host.ErrHostKeyChanged) {
		message += fmt.Sprintf("; if the host was reinstalled, run `berth fleet trust %s %s`", read.Fleet, read.Name)
	}
	shownAs := api.InstanceFailed
	if errors.Is(fault, host.ErrUnreachable) {
		shownAs = ""
	}
	_, err := a.edit(ctx, read, func(i *store.Instance) (string, error) {
		if i.Version != read.Version || i.Status == status && i.Message == message {
			return "", store.ErrUnchanged
		}
		i.Status, i.ShownAs, i.Message = status, shownAs, message
		return "Its check failed: " + message, nil
	})
	return err
}

// check detects a host, kills what should not be running on it, and makes it ready, unless its row has changed meanwhile.
func (a Activities) check(ctx context.Context, instance store.Instance) error {
	facts, err := a.detect(ctx, instance)
	if err != nil {
		return err
	}
	if instance.Rented() && instance.Rental.V.Host.Container { // the run's image is the machine, so it needs no Docker
		facts.Missing = slices.DeleteFunc(facts.Missing, func(m host.Missing) bool { return m.Name == "docker" })
	}
	if facts, err = mergeFacts(instance, facts); err != nil {
		return err
	}
	found := instance
	found.Facts.V, found.Status, found.Message, found.ShownAs, found.Accepting = facts, api.InstanceReady, remarks(facts), "", false
	if err := a.applyFacts(ctx, &found); err != nil {
		return err
	}
	if err := a.checkSplitKept(ctx, instance, found); err != nil {
		return err
	}
	if err := a.examine(ctx, &found); err != nil {
		return err
	}
	event := fmt.Sprintf("Ready: %s, in %d blocks", describe(inventory.Hardware(found)), found.Blocks)
	if state := found.Health(); state.Status != api.Healthy {
		if instance.Rented() && instance.Status == api.InstanceProvisioning {
			return unfit{errors.New(state.Message)}
		}
		event += fmt.Sprintf(". It is %s: %s", state.Status, state.Message)
	}
	_, err = a.edit(ctx, instance, func(i *store.Instance) (string, error) {
		if i.Version != instance.Version {
			return "", store.ErrUnchanged
		}
		*i = found
		return event, nil
	})
	return err
}

// examine records a check of a host that has been inspected. If a finding is one clean check from clearing, it makes that too.
func (a Activities) examine(ctx context.Context, found *store.Instance) error {
	for range 2 {
		checkup, err := health.Examine(ctx, a.Plant, *found)
		if errors.As(err, &health.NoAnswer{}) {
			return unfit{err}
		}
		if err != nil {
			return err
		}
		health.Record(found, checkup)
		if !slices.ContainsFunc(found.Condition.V.Findings, func(f condition.Finding) bool { return f.Clean > 0 }) {
			break
		}
	}
	return nil
}

// checkSplitKept refuses to change what a block is while a lease names some. None is granted during a check.
func (a Activities) checkSplitKept(ctx context.Context, was, found store.Instance) error {
	had, has := inventory.Hardware(was).GPUs, inventory.Hardware(found).GPUs
	if was.Blocks == 0 || was.Blocks == found.Blocks && had == has {
		return nil
	}
	leased, err := a.Store.ListLeased(ctx, was.Project) // by its whole pool
	if err != nil || !slices.ContainsFunc(leased, func(h store.Holding) bool { return h.InstanceID == was.ID }) {
		return err
	}
	return unfit{fmt.Errorf("it had %d GPUs in %d blocks and now has %d in %d, which cannot take effect until its runs have ended",
		had, was.Blocks, has, found.Blocks)}
}

func (a Activities) detect(ctx context.Context, instance store.Instance) (host.Facts, error) {
	machine, err := a.Host(instance)
	if err != nil {
		return host.Facts{}, err
	}
	bounded, cancel := context.WithTimeout(ctx, inspectDeadline)
	defer cancel()
	facts, err := a.inspectAsOwner(bounded, machine, instance)
	if missing := describeMissing(facts, true); err == nil && missing != "" {
		err = errors.New(missing)
	}
	if err == nil {
		err = machine.Clear(bounded, func() ([]string, error) {
			live, err := a.Store.LiveJobIDsOn(ctx, instance.ID)
			if err != nil {
				return nil, storeError{err}
			}
			return live, nil
		})
	}
	switch {
	case err == nil || errors.As(err, &storeError{}) || ctx.Err() != nil:
		return facts, err
	case bounded.Err() != nil && health.Probe(ctx, a.Plant, instance) == nil:
		return facts, unfit{errHung}
	case bounded.Err() != nil:
		return facts, unfit{fmt.Errorf("%w: its check did not end within %s", host.ErrUnreachable, inspectDeadline)}
	default:
		return facts, unfit{err}
	}
}
