package store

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
