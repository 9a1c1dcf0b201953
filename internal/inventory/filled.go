package inventory

import (
	"context"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
)

// Filled reports whether a cloud fleet has reached its target, and so keeps only its minimum.
func Filled(ctx context.Context, db *store.Store, project string, fleet placement.Fleet) (bool, error) {
	if fleet.Cloud == nil {
		return false, nil
	}
	row, err := db.Fleet(ctx, project, fleet.Name)
	if err != nil || row.Filled.Valid {
		return row.Filled.Bool, err
	}
	// The first release did not store it.
	machines, err := db.FleetMachines(ctx, row)
	return wasFilled(machines, fleet.Cloud.Target), err
}

// wasFilled infers it from the machines that a fleet has had: as many as its target worked at once, or it had begun to
// give back machines that worked. Where the target was raised since, this errs on the side of renting less.
func wasFilled(machines []store.Instance, target int) bool {
	worked := slices.DeleteFunc(machines, func(i store.Instance) bool {
		return !i.Rented() || i.Facts.V.CPUs == 0 || i.Rental.V.Avoid != ""
	})
	for _, machine := range worked {
		if machine.Leaving() && strings.HasPrefix(machine.Message, store.GivenBack) {
			return true
		}
		together := 0
		for _, other := range worked {
			if other.CreatedAt <= machine.CreatedAt && (other.TerminatedAt == 0 || other.TerminatedAt > machine.CreatedAt) {
				together++
			}
		}
		if together >= target {
			return true
		}
	}
	return false
}
