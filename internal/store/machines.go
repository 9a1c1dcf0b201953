package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"
)

// Journal returns what has been asked of a provider for the machine of that name, and whether Berth recorded such a machine.
func (s *Store) Journal(ctx context.Context, machineName string) (journal string, recorded bool, err error) {
	err = s.get(ctx, &journal, `SELECT journal FROM instances WHERE machine_name = ? AND machine_name <> ''`, storable(machineName))
	if errors.Is(err, sql.ErrNoRows) {
		return "", false, nil
	}
	return journal, err == nil, err
}

// SwapJournal replaces a machine's journal if it still reads as before, and reports whether it did.
func (s *Store) SwapJournal(ctx context.Context, machineName, previous, next string) (swapped bool, err error) {
	err = s.write(ctx, func(t *tx) error {
		swapped, err = t.update(`UPDATE instances SET journal = ? WHERE machine_name = ? AND machine_name <> '' AND journal = ?`, next, machineName, previous)
		return err
	})
	return swapped, err
}

// RentedInstances returns every project's rented instances that are not terminated.
func (s *Store) RentedInstances(ctx context.Context) ([]Instance, error) {
	var instances []Instance
	err := s.list(ctx, &instances, `SELECT * FROM instances WHERE machine_name <> '' AND terminated_at = 0`)
	return instances, err
}

// LatestRefusal says what went wrong with the last machine that had one of these patterns of offers set aside, and is empty if none did.
func (s *Store) LatestRefusal(ctx context.Context, project string, patterns []string) (string, error) {
	if len(patterns) == 0 {
		return "", nil
	}
	var instances []Instance
	err := s.list(ctx, &instances, `SELECT * FROM instances WHERE project = ? AND machine_name <> '' AND created_at > ? ORDER BY created_at DESC LIMIT 200`,
		project, At(time.Now().Add(-time.Hour)))
	for _, instance := range instances {
		if instance.Leaving() && instance.Rented() && slices.Contains(patterns, instance.Rental.V.Avoid) {
			return instance.Message, err
		}
	}
	return "", err
}

// GivenBack begins the message of a rented machine that its broker no longer wanted.
const GivenBack = "Giving it back: "

// FleetMachines returns every instance that a fleet has had, terminated ones too. It leaves out those of an earlier fleet of its name.
func (s *Store) FleetMachines(ctx context.Context, fleet Fleet) ([]Instance, error) {
	var instances []Instance
	err := s.list(ctx, &instances, `SELECT * FROM instances WHERE project = ? AND fleet = ? AND created_at >= ?`, fleet.Project, fleet.Name, fleet.CreatedAt)
	return instances, err
}
