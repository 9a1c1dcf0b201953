package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// Reap clears up after a run whose workflow was terminated or failed.
func Reap(ctx workflow.Context, in wire.ReapInput) error {
	attempts, err := call.Do(ctx, call.Long("kill its jobs and free its blocks"), wire.ReapRun, in)
	if err != nil {
		return err
	}
	return afterFinish(ctx, in.Hooks, in.RevisionRef, in.Result, attempts)
}
