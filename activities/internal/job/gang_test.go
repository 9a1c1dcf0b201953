package job

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/wire"
)

// rankLife is when a rank starts and ends, in minutes, and how.
type rankLife struct {
	starts, ends time.Duration
	code         int
	err          error
}

func TestAGangsActivityReturnsWhenItsWorkflowHasSomethingToDecide(t *testing.T) {
	broken := errors.New("the database is down")
	for name, c := range map[string]struct {
		order wire.GangOrder
		ranks []rankLife
		after time.Duration
		ended []int
		err   error
	}{
		"all succeed":           {ranks: []rankLife{{ends: 3}, {ends: 1}, {ends: 2}}, after: 3, ended: []int{1, 2, 0}},
		"one fails":             {ranks: []rankLife{{ends: 9}, {ends: 1}, {ends: 2, code: 1}}, after: 2, ended: []int{1, 2}},
		"the master is done":    {order: wire.GangOrder{MasterDone: true}, ranks: []rankLife{{ends: 2}, {ends: 1}, {ends: 9}}, after: 2, ended: []int{1, 0}},
		"they are being ended":  {order: wire.GangOrder{Stopping: true}, ranks: []rankLife{{ends: 1, code: 130}, {ends: 2, code: 130}}, after: 2, ended: []int{0, 1}},
		"all have started":      {order: untilStarted, ranks: []rankLife{{starts: 1, ends: 9}, {starts: 2, ends: 9}}, after: 2},
		"one fails, one pulls":  {order: untilStarted, ranks: []rankLife{{starts: 1, ends: 2, code: 1}, {starts: 8, ends: 9}}, after: 2, ended: []int{0}},
		"one cannot be watched": {ranks: []rankLife{{ends: 9}, {ends: 1, err: broken}}, after: 1, err: broken},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				for rank := range c.ranks {
					c.order.Ranks = append(c.order.Ranks, rank)
				}
				results, err := runRanks(t.Context(), c.order, func(ctx context.Context, order wire.JobOrder) (wire.JobResult, error) {
					life := c.ranks[order.Rank]
					if order.Until == wire.Started {
						return wire.JobResult{Reached: wire.Started}, sleep.For(ctx, life.starts*time.Minute)
					}
					err := sleep.For(ctx, time.Until(began.Add(life.ends*time.Minute)))
					return wire.JobResult{Reached: wire.Ended, Outcome: wire.Outcome{Ending: wire.Exited, ExitCode: &life.code}}, errors.Join(err, life.err)
				})
				require.ErrorIs(t, err, c.err)
				require.Equal(t, c.after*time.Minute, time.Since(began))
				var ended []int
				for _, result := range results {
					if result.Reached == wire.Ended {
						ended = append(ended, result.Rank)
					}
				}
				require.Equal(t, c.ended, ended)
			})
		})
	}
}

var untilStarted = wire.GangOrder{JobOrder: wire.JobOrder{Until: wire.Started}}
