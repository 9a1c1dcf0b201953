package store

import "context"

// runEvent adds a line to a run's story.
func (t *tx) runEvent(project, runID, message string) error {
	return t.runEventAt(Now(), project, runID, message)
}

// runEventAt is runEvent for something that berthd heard of late.
func (t *tx) runEventAt(at Micros, project, runID, message string) error {
	t.touch(RunTopic(runID))
	return t.exec(`INSERT INTO events (project, run_id, happened_at, message) VALUES (?, ?, ?, ?)`,
		project, runID, at, storable(message))
}

// fleetEvent adds a line to the story of a fleet, or of one of its instances.
func (t *tx) fleetEvent(project, fleet, instance, message string) error {
	t.touch(FleetsTopic(project))
	return t.exec(`INSERT INTO events (project, fleet, instance, happened_at, message) VALUES (?, ?, ?, ?, ?)`,
		project, fleet, instance, Now(), storable(message))
}

func (t *tx) runEvents(run Run, events []string) error {
	for _, event := range events {
		if err := t.runEvent(run.Project, run.ID, event); err != nil {
			return err
		}
	}
	return nil
}

// RecordEvent adds a line to a run's story.
func (s *Store) RecordEvent(ctx context.Context, project, runID, message string) error {
	return s.write(ctx, func(t *tx) error { return t.runEvent(project, runID, message) })
}

// EventFilter selects a page of a project's events. Empty fields select everything.
type EventFilter struct {
	Project, RunID, Fleet string
	Since                 Micros
	// After and Before are IDs of events.
	After, Before int64
	Limit         int
}

// ListedEvent is an event with its run's name.
type ListedEvent struct {
	ID         int64  `db:"id"`
	RunID      string `db:"run_id"`
	Run        string `db:"run"`
	Fleet      string `db:"fleet"`
	Instance   string `db:"instance"`
	HappenedAt Micros `db:"happened_at"`
	Message    string `db:"message"`
}

// ListEvents returns events, newest first. A RunID must be that of one of the project's runs.
func (s *Store) ListEvents(ctx context.Context, filter EventFilter) ([]ListedEvent, error) {
	var where conditions
	where.addIf(filter.RunID == "", "e.project = ?", filter.Project)
	where.addIf(filter.RunID != "", "e.run_id = ?", filter.RunID)
	where.addIf(filter.Fleet != "", "e.fleet = ?", filter.Fleet)
	where.addIf(filter.Since != 0, "e.happened_at >= ?", filter.Since)
	where.addIf(filter.After > 0, "e.id > ?", filter.After)
	where.addIf(filter.Before > 0, "e.id < ?", filter.Before)
	where.add("NOT COALESCE(r.deleted, FALSE)")
	var events []ListedEvent
	err := s.list(ctx, &events, `SELECT e.id, e.run_id, COALESCE(r.name, '') AS run, e.fleet, e.instance, e.happened_at, e.message
		FROM events e LEFT JOIN runs r ON r.id = e.run_id`+where.sql()+` ORDER BY e.id DESC LIMIT ?`, append(where.args, filter.Limit)...)
	return events, err
}
