package job

import (
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
)

// sendsFiles reports whether berthd has anything to bring to the job's host before it asks for the start.
func (w *watch) sendsFiles() bool { return w.stages() || len(w.plan.job.Archives) > 0 }

// enterPhases records the phases of a job's start, given those that its host has told of. Most direct jobs have nothing to record.
func (w *watch) enterPhases(ctx context.Context, onHost []host.PhaseEntry) error {
	if w.plan == nil || w.job.StartedAt != 0 || !w.sendsFiles() && len(onHost) <= 1 {
		return nil
	}
	entries := []store.PhaseEntry{{Name: api.PhaseStart, At: w.job.CreatedAt}}
	if w.sendsFiles() {
		entries[0].Name = api.PhaseFiles
	}
	for _, entry := range onHost {
		entries = append(entries, store.PhaseEntry{Name: api.PhaseName(entry.Phase), At: store.At(entry.At)})
	}
	return w.Store.EnterPhases(ctx, w.job, entries)
}
