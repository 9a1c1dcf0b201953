package store

import (
	"context"
	"database/sql"
	"errors"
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

// Stray is a machine that carries this installation's ID but that no instance records.
type Stray struct {
	Project     string  `db:"project"`
	Backend     string  `db:"backend"`
	MachineID   string  `db:"machine_id"`
	MachineName string  `db:"machine_name"`
	Price       float64 `db:"price"`
	SeenAt      Micros  `db:"seen_at"`
}

// RecordStrays stores what a sweep found. Only a complete sweep, one that reached every backend, forgets earlier strays.
func (s *Store) RecordStrays(ctx context.Context, strays []Stray, complete bool) error {
	now := Now()
	return s.write(ctx, func(t *tx) error {
		for _, stray := range strays {
			if err := t.recordStray(stray, now); err != nil {
				return err
			}
		}
		if !complete {
			return nil
		}
		return t.exec(`DELETE FROM strays WHERE seen_at < ?`, now)
	})
}

func (t *tx) recordStray(stray Stray, now Micros) error {
	id, name := storable(stray.MachineID), storable(stray.MachineName)
	known, err := t.update(`UPDATE strays SET seen_at = ? WHERE project = ? AND backend = ? AND machine_id = ?`, now, stray.Project, stray.Backend, id)
	if err != nil || known {
		return err
	}
	err = t.exec(`INSERT INTO strays (project, backend, machine_id, machine_name, price, seen_at) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		stray.Project, stray.Backend, id, name, stray.Price, now)
	if err != nil {
		return err
	}
	return t.fleetEvent(stray.Project, "", "", "Machine "+id+" at "+stray.Backend+" is named "+name+
		" but is not in Berth's records. It is billed until an admin deletes it there")
}
