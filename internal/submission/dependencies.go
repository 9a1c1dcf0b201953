package submission

import (
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// namedAtMost bounds the dependencies that a message lists.
const namedAtMost = 5

var awaited = map[spec.Condition]string{spec.WhenDone: " to be done", spec.WhenFailed: " to fail", spec.WhenFinished: " to end"}

// JudgeDependencies says whether a run may join the queue, must wait, or never will.
func JudgeDependencies(all []store.Dependency) wire.DependencyState {
	var waiting []string
	for _, d := range all {
		switch {
		case !d.Status.Final():
			waiting = append(waiting, d.Name+awaited[d.When])
		case d.When == spec.WhenDone && d.Status != api.RunDone, d.When == spec.WhenFailed && (d.Status == api.RunDone || d.Reason.ByUser()):
			end := string(d.Status) + " (" + strings.ReplaceAll(string(d.Reason), "_", " ") + ")"
			return wire.DependencyState{Broken: "It needs " + d.Name + awaited[d.When] + ", and " + d.Name + " ended as " + end}
		case d.IsInput && d.OutputsError != "":
			return wire.DependencyState{Broken: "It needs the outputs of " + d.Name + ", which are not whole: " + d.OutputsError}
		}
	}
	if len(waiting) > namedAtMost {
		waiting = append(waiting[:namedAtMost], strconv.Itoa(len(waiting)-namedAtMost)+" more")
	}
	if len(waiting) == 0 {
		return wire.DependencyState{}
	}
	return wire.DependencyState{Waiting: "It waits for " + strings.Join(waiting, ", and for ")}
}
