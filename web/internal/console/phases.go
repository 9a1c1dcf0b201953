package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// phaseView is a phase of a job's start, and its stretch of the bar in percent.
type phaseView struct {
	Name api.PhaseName
	Took string
	// Since is set for the present phase. It lies as far back as the phase has lasted in all.
	Since    time.Time
	Hue      int
	X, Width float64
}

func phaseViews(phases []api.Phase) []phaseView {
	now, total := time.Now(), time.Duration(1)
	for _, phase := range phases {
		total += phase.Duration(now)
	}
	views, x := make([]phaseView, len(phases)), 0.0
	for i, phase := range phases {
		took := phase.Duration(now)
		width := 100 * took.Seconds() / total.Seconds()
		views[i] = phaseView{
			Name: phase.Name, Took: elapsed(now.Add(-took), now), Hue: slices.Index(api.PhaseNames, phase.Name), X: hundredths(x), Width: hundredths(width),
		}
		if x += width; took < 10*time.Second {
			views[i].Took = fmt.Sprintf("%.2fs", took.Seconds())
		}
		if !phase.Since.IsZero() {
			views[i].Since = now.Add(-took)
		}
	}
	return views
}
