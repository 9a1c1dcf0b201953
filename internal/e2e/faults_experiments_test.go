package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

const stormPoints, stormMaxRunning = 4, 2

// randomExperiment is a sweep and a run that depends on it. A point records `shared` if more than max_running run, and so
// does the dependent if it starts before all points have ended, or lacks the output of one.
func (s *storm) randomExperiment() (sweep, dependent berthtest.Config) {
	whole := s.newRun()
	whole.attempts, whole.points = 1+s.random.IntN(2), stormPoints
	sweep = s.task(whole, s.upTo(300*time.Millisecond)).With("sweep", berthtest.Config{"count": stormPoints, "max_running": stormMaxRunning})
	slot := fmt.Sprintf(`held=; for n in $(seq %d); do exec {slot}>>'%s'$n; if flock -n $slot; then held=$n; break; fi; done; [ -n "$held" ] || %s`,
		stormMaxRunning, s.Path(whole.name+".slot"), s.Stamp(shared, "$BERTH_RUN_NAME"))
	sweep = startingWith(sweep, "echo $BERTH_RUN_NAME >model").With("outputs", []string{"model"})
	loud := s.newRun()
	loud.loud = true
	dependent = startingWith(s.task(loud, 0), loudCommand).With("inputs", []string{whole.name})
	early := fmt.Sprintf(`[ $(grep -c '^E %s_' '%s') = %d ] && [ $(cat "$BERTH_INPUTS"/*/*/model | sort -u | wc -l) = %[3]d ] || %s`,
		whole.name, s.Path("events"), stormPoints, s.Stamp(shared, "$BERTH_RUN_NAME"))
	return startingWith(sweep, slot), startingWith(dependent, early)
}

func startingWith(config berthtest.Config, command string) berthtest.Config {
	return config.With("commands", slices.Concat([]string{command}, config["commands"].([]string)))
}

func (s *storm) checkSweep(want *stormRun) {
	for index := range want.points {
		s.checkRun(&stormRun{name: fmt.Sprint(want.name, "_", index), nodes: want.nodes, attempts: want.attempts})
	}
	require.Equal(s.t, &api.Sweep{Total: want.points, Done: want.points}, s.Reach(want.name, api.RunDone).Sweep)
}

// With one block, the order of the starts is the order of the grants.
func TestFaultsKeepTheOrderOfPoints(t *testing.T) {
	t.Parallel()
	s := newStorm(t, berthtest.Start(t, berthtest.Options{}))
	f := newTestFleet(t, s.Rig, "one", 1).applied()
	f.occupy("holder", 1)
	points := 6 * *faultKills
	task := func(name string, priority int) berthtest.Config {
		return berthtest.Task(name, s.Stamp(berthtest.Started, "$BERTH_RUN_NAME"), "sleep 0.1").GPUs(1).With("priority", priority).Queued()
	}
	f.start(task("lower", 1))
	f.start(task("earlier", 2))
	f.start(task("lr", 2).With("sweep", berthtest.Config{"count": points, "max_running": 1}))
	f.start(task("later", 2))
	f.Release("holder")
	for kill := range *faultKills {
		f.AwaitStarts("lr_", 1+kill*6)
		time.Sleep(s.upTo(200 * time.Millisecond))
		if kill%2 == 1 { // its successor recovers the sweep from SQL
			require.NoError(t, s.Temporal().TerminateWorkflow(t.Context(), mainBroker, "", "a fault"))
			f.API(http.MethodPatch, "runs/lower", api.RunPatch{Priority: new(1)}, nil)
		} else {
			s.Restart()
		}
	}
	f.Reach("lower", api.RunDone)
	want := []string{"holder", "earlier"}
	for index := range points {
		want = append(want, fmt.Sprint("lr_", index))
	}
	require.Equal(t, append(want, "later", "lower"), f.Starts(""))
}
