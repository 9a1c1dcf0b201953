package submission

import (
	"context"

	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// CheckFleet refuses a fleet that is valid by itself, but that the project lacks the secrets or its broker the room for.
func CheckFleet(ctx context.Context, db *store.Store, project string, config *spec.Fleet) error {
	if err := checkSecrets(ctx, db, project, "", spec.Run{Env: config.Env}.SecretNames()); err != nil {
		return err
	}
	own := largeShapeOf(placement.FleetOf(config))
	if own == 0 {
		return nil
	}
	holdings, err := inventory.Read(ctx, db, project)
	total := own
	for _, other := range holdings.Fleets {
		if !other.Gone && other.Name != config.Name {
			total += largeShapeOf(other.Fleet)
		}
	}
	if err == nil && total > state.MaxLargeShapes {
		return refusal.New(refusal.Invalid, "the fleet's lists of regions, instance types or GPUs take %d KB, and those of a project's fleets may take %d KB together: shorten them",
			own/1000, state.MaxLargeShapes/1000)
	}
	return err
}

// largeShapeOf is the size of what a fleet rents by, or zero unless that is large.
func largeShapeOf(fleet placement.Fleet) int {
	if fleet.Cloud == nil {
		return 0
	}
	if size := fleet.Cloud.Shape.EncodedSize(); size > state.LargeShape {
		return size
	}
	return 0
}
