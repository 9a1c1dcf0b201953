package submission

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// CheckPointsStarted refuses a run that depends on a point which its sweep has yet to start. The name would
// otherwise mean nothing, or the point of an earlier sweep.
func CheckPointsStarted(ctx context.Context, db *store.Store, project string, run *spec.Run) error {
	for _, d := range run.Dependencies() {
		name, number, _ := strings.Cut(d.Run, "_")
		index, err := strconv.Atoi(number)
		if err != nil {
			continue
		}
		if waits, err := pointWaits(ctx, db, project, name, index); err != nil {
			return err
		} else if waits {
			return refusal.New(refusal.Invalid, "it depends on %s, which has yet to start: depend on the sweep %s, or submit this once that point has started", d.Run, name)
		}
	}
	return nil
}

// pointWaits reports whether the newest run of a name is an active sweep that has a point still to start.
func pointWaits(ctx context.Context, db *store.Store, project, name string, index int) (bool, error) {
	sweep, err := db.FindRun(ctx, project, name)
	if refusal.KindOf(err) == refusal.NotFound {
		return false, nil
	} else if err != nil || sweep.Points == 0 || sweep.Status.Final() {
		return false, err
	}
	revision, err := db.LatestRevision(ctx, sweep.ID)
	if err != nil || !slices.ContainsFunc(revision.Config.Sweep.Indices(), func(i spec.Interval) bool { return i.First <= index && index <= i.Last }) {
		return false, err
	}
	started, err := db.ResultsAt(ctx, sweep.ID, []int{index})
	return len(started) == 0, err
}
