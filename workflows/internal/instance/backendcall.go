package instance

import (
	"encoding/json"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// BackendCall makes one call to a custom backend's task queue. It never repeats it, since a create may have taken effect.
func BackendCall(ctx workflow.Context, in wire.BackendCall) (json.RawMessage, error) {
	return call.Do(ctx, workflow.ActivityOptions{
		TaskQueue: in.TaskQueue, ScheduleToStartTimeout: in.Pickup, StartToCloseTimeout: in.Timeout,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	}, wire.Activity[json.RawMessage, json.RawMessage](in.Activity), in.Input)
}
