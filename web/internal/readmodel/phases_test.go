package readmodel

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

func TestAStartsPhasesAddUpToItsWholeTime(t *testing.T) {
	const second = 1_000_000
	at := func(name api.PhaseName, seconds store.Micros) store.PhaseEntry {
		return store.PhaseEntry{Name: name, At: seconds * second}
	}
	took := func(name api.PhaseName, seconds float64) api.Phase { return api.Phase{Name: name, Seconds: seconds} }
	for name, c := range map[string]struct {
		job     store.Job
		entries []store.PhaseEntry
		want    []api.Phase
	}{
		"a direct job": {
			job: store.Job{QueuedAt: 10 * second, CreatedAt: 15 * second, StartedAt: 16 * second}, want: []api.Phase{took("queue", 5), took("start", 1)},
		},
		"a retry on the same blocks": {job: store.Job{CreatedAt: 15 * second, StartedAt: 17 * second}, want: []api.Phase{took("start", 2)}},
		"every phase, some twice": {
			job:     store.Job{QueuedAt: 10 * second, CreatedAt: 100 * second, StartedAt: 175 * second, FinishedAt: 900 * second},
			entries: []store.PhaseEntry{at("rent", 12), at("files", 100), at("start", 103), at("pull", 104), at("files", 164), at("start", 171)},
			want:    []api.Phase{took("queue", 2), took("rent", 88), took("pull", 60), took("files", 10), took("start", 5)},
		},
		"a pull that fails": {
			job: store.Job{CreatedAt: 10 * second, FinishedAt: 20 * second}, entries: []store.PhaseEntry{at("start", 10), at("pull", 11)},
			want: []api.Phase{took("pull", 9), took("start", 1)},
		},
		"a pull that goes on": {
			job: store.Job{CreatedAt: 10 * second}, entries: []store.PhaseEntry{at("start", 10), at("pull", 11)},
			want: []api.Phase{{Name: "pull", Since: store.Micros(11 * second).Time()}, took("start", 1)},
		},
	} {
		c.job.Phases.V = c.entries
		require.Equal(t, c.want, phasesOf(c.job), name)
	}
}
