package machine

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
)

// mergeFacts keeps a host from silently becoming a smaller one, as it would while its driver or Docker is still starting.
func mergeFacts(instance store.Instance, facts host.Facts) (host.Facts, error) {
	switch had := instance.Facts.V; {
	case instance.Accepting:
		return facts.Accepted(), nil
	case facts.GPUToolHung && had.CPUs == 0:
		return facts, unfit{fmt.Errorf("its GPUs are unknown: %s", describeMissing(facts, false))}
	default:
		return facts.Keeping(had), nil
	}
}

// applyFacts works out what follows from a host's facts: its pinned keys, its blocks and its address.
func (a Activities) applyFacts(ctx context.Context, instance *store.Instance) error {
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

// remarks names what a ready host lacks, and what it has in vain.
func remarks(facts host.Facts) string {
	var unused []string
	for _, gpu := range facts.UnusedGPUs {
		unused = append(unused, fmt.Sprintf("%s (%s)", gpu.Name, gpu.ID))
	}
	if len(unused) == 0 {
		return describeMissing(facts, false)
	}
	return strings.TrimPrefix(describeMissing(facts, false)+"; unused, since its blocks must be equal: "+strings.Join(unused, ", "), "; ")
}

// describeMissing names what a host is missing: what no job can do without, or else what only some need.
func describeMissing(facts host.Facts, required bool) string {
	var missing []string
	for _, m := range facts.Missing {
		if m.Required == required {
			missing = append(missing, m.Name+" is missing: "+m.Detail)
		}
	}
	return strings.Join(missing, "; ")
}

func describe(h placement.Hardware) string {
	text := fmt.Sprintf("%d CPUs, %.0f GB", h.CPUs, h.MemoryGB)
	if h.GPUs > 0 {
		text += fmt.Sprintf(", %d × %s", h.GPUs, h.GPUName)
	}
	return text
}
