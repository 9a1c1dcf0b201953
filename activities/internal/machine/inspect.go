package machine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health"
	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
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
			return "", store.Unchanged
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
	if facts, err = reconcile(instance, facts); err != nil {
		return err
	}
	found := instance
	found.Facts.V, found.Status, found.Message, found.ShownAs, found.Accepting = facts, api.InstanceReady, remarks(facts), "", false
	if err := a.settle(ctx, &found); err != nil {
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
			return "", store.Unchanged
		}
		*i = found
		return event, nil
	})
	return err
}

// reconcile keeps a host from silently becoming a smaller one, as it would while its driver or Docker is still starting.
func reconcile(instance store.Instance, facts host.Facts) (host.Facts, error) {
	switch had := instance.Facts.V; {
	case instance.Accepting:
		return facts.Accepted(), nil
	case facts.GPUToolHung && had.CPUs == 0:
		return facts, unfit{fmt.Errorf("its GPUs are unknown: %s", lacks(facts, false))}
	default:
		return facts.Keeping(had), nil
	}
}

// remarks names what a ready host lacks, and what it has in vain.
func remarks(facts host.Facts) string {
	var unused []string
	for _, gpu := range facts.UnusedGPUs {
		unused = append(unused, fmt.Sprintf("%s (%s)", gpu.Name, gpu.ID))
	}
	if len(unused) == 0 {
		return lacks(facts, false)
	}
	return strings.TrimPrefix(lacks(facts, false)+"; unused, since its blocks must be equal: "+strings.Join(unused, ", "), "; ")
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
	claimants, err := a.Store.Claimants(ctx, was.Project)
	if err != nil {
		return err
	}
	for _, claimant := range claimants {
		if lease := claimant.Lease.V; lease != nil && slices.ContainsFunc(lease.Nodes, func(n placement.Node) bool { return n.Host == was.ID }) {
			return unfit{fmt.Errorf("it had %d GPUs in %d blocks and now has %d in %d, which cannot take effect until its runs have ended",
				had, was.Blocks, has, found.Blocks)}
		}
	}
	return nil
}

func (a Activities) detect(ctx context.Context, instance store.Instance) (host.Facts, error) {
	machine, err := a.Host(instance)
	if err != nil {
		return host.Facts{}, err
	}
	bounded, cancel := context.WithTimeout(ctx, inspectDeadline)
	defer cancel()
	facts, err := a.inspectAsOwner(bounded, machine, instance)
	if missing := lacks(facts, true); err == nil && missing != "" {
		err = errors.New(missing)
	}
	if err == nil {
		err = machine.Clear(bounded, func() ([]string, error) {
			live, err := a.Store.LiveJobIDsOn(ctx, instance.ID)
			if err != nil {
				return nil, unread{err}
			}
			return live, nil
		})
	}
	switch {
	case err == nil || errors.As(err, &unread{}) || ctx.Err() != nil:
		return facts, err
	case bounded.Err() != nil && health.Probe(ctx, a.Plant, instance) == nil:
		return facts, unfit{errHung}
	case bounded.Err() != nil:
		return facts, unfit{fmt.Errorf("%w: its check did not end within %s", host.ErrUnreachable, inspectDeadline)}
	default:
		return facts, unfit{err}
	}
}

// lacks names what a host is missing: what no job can do without, or else what only some need.
func lacks(facts host.Facts, required bool) string {
	var missing []string
	for _, m := range facts.Missing {
		if m.Required == required {
			missing = append(missing, m.Name+" is missing: "+m.Detail)
		}
	}
	return strings.Join(missing, "; ")
}

// settle works out what follows from a host's facts: its pinned keys, its blocks and its address.
func (a Activities) settle(ctx context.Context, instance *store.Instance) error {
	facts := instance.Facts.V
	target, err := a.Store.Target(*instance)
	if err != nil {
		return err
	}
	if err := a.Store.SetTarget(instance, target.Pinned(facts.HostKeys()...)); err != nil {
		return err
	}
	if promised := inventory.Hardware(*instance).GPUs; len(facts.GPUs) < promised {
		return unfit{fmt.Errorf("it shows %d of the %d GPUs of its offer", len(facts.GPUs), promised)}
	}
	if instance.Blocks, err = placement.BlockCount(instance.BlocksWanted, inventory.Hardware(*instance)); err != nil {
		return unfit{err}
	}
	if instance.InternalIP != "" {
		return nil
	}
	fleet, err := a.Store.Fleet(ctx, instance.Project, instance.Fleet)
	if err != nil {
		return err
	}
	config, err := a.Store.FleetConfig(fleet)
	if err != nil {
		return err
	}
	var network string
	if config.SSHConfig != nil {
		network = config.SSHConfig.Network
	}
	instance.InternalIP, err = internalIP(network, target.NetworkName(), facts.Addresses)
	return err
}

// internalIP is where a host's peers reach it: its address in the fleet's network if there is one,
// or else its hostname if that is a private address, or else its first private address, or else its hostname.
func internalIP(network, hostname string, addresses []string) (string, error) {
	prefix, err := netip.ParsePrefix(network)
	inNetwork := err == nil
	for _, text := range append([]string{hostname}, addresses...) {
		address, err := netip.ParseAddr(text)
		if err == nil && (inNetwork && prefix.Contains(address) || !inNetwork && (address.IsPrivate() || address.IsLoopback())) {
			return text, nil
		}
	}
	if inNetwork {
		return "", unfit{fmt.Errorf("none of its addresses (%s) is in the fleet's network %s", strings.Join(addresses, ", "), network)}
	}
	return hostname, nil
}

func describe(h placement.Hardware) string {
	text := fmt.Sprintf("%d CPUs, %.0f GB", h.CPUs, h.MemoryGB)
	if h.GPUs > 0 {
		text += fmt.Sprintf(", %d × %s", h.GPUs, h.GPUName)
	}
	return text
}
