package store

import (
	"context"

	"github.com/berth-run/berth/internal/wire"
)

// GivenBack begins the message of a rented machine that its broker no longer wanted.
const GivenBack = "Giving it back: "

// MarkFleetFilled notes that a fleet has reached its target, unless it has been applied again since.
func (s *Store) MarkFleetFilled(ctx context.Context, project string, fleet wire.FilledFleet) error {
	return s.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE fleets SET filled = TRUE WHERE project = ? AND name = ? AND version = ?`, project, fleet.Name, fleet.Version)
	})
}

// FleetMachines returns every instance that a fleet has had, terminated ones too. It leaves out those of an earlier fleet of its name.
func (s *Store) FleetMachines(ctx context.Context, fleet Fleet) ([]Instance, error) {
	var instances []Instance
	err := s.list(ctx, &instances, `SELECT * FROM instances WHERE project = ? AND fleet = ? AND created_at >= ?`, fleet.Project, fleet.Name, fleet.CreatedAt)
	return instances, err
}
