package store

import "context"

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

// ListStrays returns the unrecorded machines that the last sweep of a project's backends found.
func (s *Store) ListStrays(ctx context.Context, project string) ([]Stray, error) {
	var strays []Stray
	err := s.list(ctx, &strays, `SELECT * FROM strays WHERE project = ? ORDER BY backend, machine_id`, project)
	return strays, err
}

// ReportStrayVolume tells a project once of a volume that is billed, and that Berth leaves alone.
func (s *Store) ReportStrayVolume(ctx context.Context, project, message string) error {
	return s.write(ctx, func(t *tx) error {
		var told bool
		err := t.get(&told, `SELECT EXISTS (SELECT 1 FROM events WHERE run_id = '' AND project = ? AND message = ?)`, project, storable(message))
		if err != nil || told {
			return err
		}
		return t.fleetEvent(project, "", "", message)
	})
}
