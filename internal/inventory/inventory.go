// Package inventory turns the rows of fleets and instances into what the planner is told of them.
package inventory

import (
	"context"
	"encoding/json"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// Read returns all of a project's fleets and live instances.
func Read(ctx context.Context, db *store.Store, project string) (wire.Holdings, error) {
	holdings := wire.Holdings{Project: project}
	fleets, err := db.Fleets(ctx, project)
	if err != nil {
		return holdings, err
	}
	for _, fleet := range fleets {
		update, err := Fleet(fleet)
		if err != nil {
			return holdings, err
		}
		holdings.Fleets = append(holdings.Fleets, update)
	}
	instances, err := db.Instances(ctx, project)
	for _, instance := range instances {
		holdings.Hosts = append(holdings.Hosts, Host(instance))
	}
	return holdings, err
}

// Fleet is the fleet as its broker is told of it.
func Fleet(f store.Fleet) (wire.FleetUpdate, error) {
	if f.DeletedAt != 0 { // rows of deleted fleets pile up, so nothing more is sent of them
		return wire.FleetUpdate{Fleet: placement.Fleet{Name: f.Name, Version: f.Version}, Gone: true}, nil
	}
	var config spec.Fleet
	if err := json.Unmarshal([]byte(f.Config), &config); err != nil {
		return wire.FleetUpdate{}, err
	}
	fleet := placement.FleetOf(&config)
	fleet.Version, fleet.Local = f.Version, f.Kind == api.FleetLocal
	return wire.FleetUpdate{Fleet: fleet}, nil
}
