package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/wire"
)

// versions has those of a project's fleets and instances.
type versions map[string]int64

func versionsOf(holdings wire.Holdings) versions {
	all := versions{}
	for _, fleet := range holdings.Fleets {
		all["fleet/"+fleet.Name] = fleet.Version
	}
	for _, host := range holdings.Hosts {
		all[host.ID] = host.Version
	}
	return all
}

// resync gives a broker the changes to fleets that were stored but never signalled, as when a web process died between the two.
// It asks the broker only after a change, and adds to its history only if it has missed one.
func (s *inspection) resync(ctx context.Context, project string) error {
	stored, err := inventory.Read(ctx, s.Store, project)
	current := versionsOf(stored)
	if err != nil || maps.Equal(current, s.synced[project]) {
		return err
	}
	known, err := s.Workflows.Snapshot(ctx, project)
	if err != nil {
		return err
	}
	if known.Sharing().Pool != "" {
		stored = stored.InPool()
	}
	missed := unknownTo(known, stored)
	for _, host := range known.Hosts() {
		owner, _ := placement.SplitFleet(host.Fleet)
		if _, live := current[host.ID]; !live && host.Version > 0 && cmp.Or(owner, project) == project { // one at version 0 has only been ordered
			instance, err := s.Store.Instance(ctx, host.ID)
			if err != nil {
				return err
			}
			missed.Hosts = append(missed.Hosts, inventory.Host(instance))
		}
	}
	if len(missed.Fleets)+len(missed.Hosts) > 0 {
		if err := s.Workflows.AnnounceAll(ctx, project, missed); err != nil {
			return err
		}
	}
	s.synced[project] = current
	return nil
}

func unknownTo(state *state.State, stored wire.Holdings) wire.Holdings {
	return wire.Holdings{
		Fleets: slices.DeleteFunc(stored.Fleets, func(update wire.FleetUpdate) bool {
			fleet, known := state.Fleet(update.Name)
			return fleet.Version >= update.Version || update.Gone && !known
		}),
		Hosts: slices.DeleteFunc(stored.Hosts, func(update wire.HostUpdate) bool {
			host, _ := state.Host(update.ID)
			return host.Version >= update.Version
		}),
	}
}
