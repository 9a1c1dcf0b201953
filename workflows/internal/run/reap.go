package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// Reap clears up after a run whose workflow was terminated or failed.
func Reap(ctx workflow.Context, in wire.ReapInput) error {
	if in.Sweep {
		stop := wire.StopRun{Reason: api.ReasonSweepStopped, Message: "The sweep's workflow was terminated in Temporal"}
		order := wire.SweepOrder{RunID: in.RunID, Close: true, Stop: stop, AwaitEnd: true}
		if _, err := call.Do(ctx, call.Long("stop its points"), wire.SuperviseSweep, order); err != nil {
			return err
		}
	}
	attempts, err := call.Do(ctx, call.Long("kill its jobs and free its blocks"), wire.ReapRun, in)
	if err == nil && in.Announce {
		_, err = call.Do(ctx, call.Brief("to whoever waits for it"), wire.AnnounceEnd, in.RunID)
	}
	if err != nil || in.Sweep {
		return err
	}
	return afterFinish(ctx, in.Hooks, in.RevisionRef, in.Result, attempts)
}
