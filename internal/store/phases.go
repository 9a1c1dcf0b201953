package store

import (
	"context"
	"slices"

	"github.com/berth-run/berth/internal/api"
)

// PhaseEntry is when a job entered a phase of its start. It may enter one twice.
type PhaseEntry struct {
	Name api.PhaseName `json:"name"`
	At   Micros        `json:"at"`
}

// EnterPhases replaces what a job has entered since it was created.
func (s *Store) EnterPhases(ctx context.Context, job Job, entries []PhaseEntry) error {
	rent := slices.DeleteFunc(slices.Clone(job.Phases.V), func(e PhaseEntry) bool { return e.Name != api.PhaseRent })
	return s.write(ctx, func(t *tx) error {
		t.touch(RunTopic(job.RunID))
		return t.exec(`UPDATE jobs SET phases = ? WHERE id = ?`, JSON[[]PhaseEntry]{append(rent, entries...)}, job.ID)
	})
}

// rentPhase has an entry if a new job's machine was rented while it waited, and no job has ended there yet.
func (t *tx) rentPhase(job Job) (entries []PhaseEntry, err error) {
	if job.QueuedAt == 0 {
		return nil, nil
	}
	var ordered []Micros
	err = t.list(&ordered, `SELECT created_at FROM instances i WHERE id = ? AND backend <> '' AND created_at >= ?
		AND NOT EXISTS (SELECT 1 FROM jobs WHERE instance_id = i.id AND finished_at > 0)`, job.InstanceID, job.QueuedAt)
	for _, at := range ordered {
		entries = append(entries, PhaseEntry{api.PhaseRent, at})
	}
	return entries, err
}
