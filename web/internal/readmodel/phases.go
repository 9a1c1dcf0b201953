package readmodel

import (
	"cmp"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

// phasesOf sums up a job's way to its start, for the phases that it has entered.
func phasesOf(job store.Job) (phases []api.Phase) {
	var entries []store.PhaseEntry
	if job.QueuedAt != 0 {
		entries = append(entries, store.PhaseEntry{Name: api.PhaseQueue, At: job.QueuedAt})
	}
	entries = append(entries, job.Phases.V...)
	if !slices.ContainsFunc(entries, func(e store.PhaseEntry) bool { return e.Name != api.PhaseQueue && e.Name != api.PhaseRent }) {
		entries = append(entries, store.PhaseEntry{Name: api.PhaseStart, At: job.CreatedAt})
	}
	end := cmp.Or(job.StartedAt, job.FinishedAt)
	for _, name := range api.PhaseNames {
		phase, entered := api.Phase{Name: name}, false
		for i, entry := range entries {
			until := end
			if i+1 < len(entries) {
				until = entries[i+1].At
			}
			switch {
			case entry.Name != name:
				continue
			case until == 0:
				phase.Since = entry.At.Time()
			default: // a host's times are rounded, so they can be a moment out of order
				phase.Seconds += max(until.Time().Sub(entry.At.Time()).Seconds(), 0)
			}
			entered = true
		}
		if entered {
			phases = append(phases, phase)
		}
	}
	return phases
}
