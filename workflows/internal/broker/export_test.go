package broker

import (
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
)

// WorkflowWith is Workflow with another planner.
func WorkflowWith(decide plannerFunc) func(workflow.Context, wire.BrokerInput) error {
	return func(ctx workflow.Context, in wire.BrokerInput) error { return run(ctx, in, decide) }
}
