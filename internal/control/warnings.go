package control

import (
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// waitLimitWarning warns of a run that would give up waiting before its estimated start, which is zero if unknown.
func waitLimitWarning(terms wire.Terms, start, now time.Time) []string {
	limit, wait := terms.WaitLimit(), start.Sub(now)
	if start.IsZero() || !terms.Waits() || limit.IsOff() || wait <= limit.Std() {
		return nil
	}
	return []string{"it gives up waiting after " + limit.String() + ", and its estimated start is " + phrase.Duration(wait) +
		" from now: raise retry.duration, or set it to off"}
}

// dependencyWarnings say now what a dependent run would otherwise find out only when its turn has come.
func dependencyWarnings(dependencies wire.DependencyState, alone api.Why) (warnings []string) {
	if dependencies.Broken != "" {
		warnings = append(warnings, "it would end at once, since a dependency can no longer be met")
	}
	if alone.Code == api.WhyCode(planner.CodeNeverFits) {
		warnings = append(warnings, "once its dependencies are met it would wait for ever: "+alone.Message)
	}
	return warnings
}

// keepsNothingWarning warns of a task that is sent code, and has nowhere lasting to write.
func keepsNothingWarning(run *spec.Run) []string {
	lasting := len(run.Outputs)+len(run.Volumes) > 0 || run.Checkpoint != nil || run.WorkingDir != "" && run.Image == ""
	if run.Type != spec.TypeTask || len(run.Files)+len(run.Repos) == 0 || lasting {
		return nil
	}
	return []string{"nothing that it writes in its working folder is kept: name what to keep in outputs"}
}
