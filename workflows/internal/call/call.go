// Package call gives workflows typed activities, signals and timers, served from one loop.
package call

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
)

// Persist retries an activity for as long as it takes: nothing that Berth has promised may be dropped.
func Persist() *temporal.RetryPolicy {
	return &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 3 * time.Second}
}

// Brief is for an activity that takes moments. A shorter heartbeat would expire on a busy machine, and the repeats would keep it busy.
func Brief(summary string) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		Summary: summary, StartToCloseTimeout: 2 * time.Minute, HeartbeatTimeout: 12 * time.Second, RetryPolicy: Persist(),
	}
}

// Long is for an activity that may last for months. Its heartbeats are rare because each is a
// write; after a restart, the reattach signal saves waiting for the timeout.
func Long(summary string) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		Summary: summary, StartToCloseTimeout: 10 * 365 * 24 * time.Hour, HeartbeatTimeout: 30 * time.Second, RetryPolicy: Persist(),
	}
}

// Do runs an activity and waits for it.
func Do[In, Out any](ctx workflow.Context, options workflow.ActivityOptions, name wire.Activity[In, Out], in In) (Out, error) {
	var out Out
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), string(name), in).Get(ctx, &out)
	return out, err
}

// Local runs a local activity and waits for it. Its effects can outlive a workflow task that is
// then discarded, so it must be one that the workflow would repeat or supersede in any case.
func Local[In, Out any](ctx workflow.Context, summary string, name wire.Activity[In, Out], in In) (Out, error) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary: summary, StartToCloseTimeout: 20 * time.Second, ScheduleToCloseTimeout: 10 * 365 * 24 * time.Hour, RetryPolicy: Persist(),
	})
	var out Out
	err := workflow.ExecuteLocalActivity(ctx, string(name), in).Get(ctx, &out)
	return out, err
}
