package job

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// play answers a check's tries from a script of + and -. Under each try it returns U where the check turned
// to passing, D where it turned to failing, and a dot otherwise, along with the time of each.
func play(t *testing.T, c check, passing bool, script string) (turns string, times []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		began := time.Now()
		c.try = func(context.Context) error {
			if len(turns) == len(script) {
				cancel()
				return nil
			}
			turns, times = turns+".", append(times, time.Since(began))
			if script[len(turns)-1] == '-' {
				return errors.New("status 503")
			}
			return nil
		}
		err := c.repeat(ctx, passing, func(why error) error {
			turns = turns[:len(turns)-1] + map[bool]string{true: "U", false: "D"}[why == nil]
			return nil
		})
		require.Equal(t, c.untilReady, err == nil, "only an until_ready check ends by itself: %v", err)
	})
	return turns, times
}

func TestACheckTurnsOnlyAfterAStreak(t *testing.T) {
	for name, c := range map[string]struct {
		check        check
		passing      bool
		script, want string
	}{
		"one pass is the default":            {check{}, false, "--++", "..U."},
		"ready_after counts passes in a row": {check{readyAfter: 3}, false, "++-+++", ".....U"},
		"three failures in a row":            {check{}, true, "--+----+", ".....D.U"},
		"ready_after counts again":           {check{readyAfter: 2}, true, "---+-++", "..D...U"},
		"until_ready stops at the first":     {check{untilReady: true}, false, "-+---", ".U"},
		"until_ready that has passed":        {check{untilReady: true}, true, "---", ""},
	} {
		c.check.interval = 10 * time.Second
		turns, _ := play(t, c.check, c.passing, c.script)
		require.Equal(t, c.want, turns, name)
	}
}

func TestACheckIsEagerUntilItPasses(t *testing.T) {
	_, times := play(t, check{interval: 10 * time.Second}, false, "-------++")
	var pauses []int64
	for i := 1; i < len(times); i++ {
		pauses = append(pauses, (times[i] - times[i-1]).Milliseconds())
	}
	require.Equal(t, []int64{100, 200, 400, 800, 1600, 2000, 2000, 10_000}, pauses)
}

// A replica that is busy for a moment must not be dropped for three failures within that moment.
func TestAPassingCheckKeepsItsIntervalWhenItFails(t *testing.T) {
	turns, times := play(t, check{interval: 10 * time.Second}, true, "---")
	require.Equal(t, "..D", turns)
	require.Equal(t, 20*time.Second, times[2])
}
