// Package workflows holds Berth's deterministic code: the life of a run, the capacity broker of a
// project, and the life of a machine. Every side effect is in package activities.
package workflows

import (
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/broker"
	"github.com/berth-run/berth/workflows/internal/instance"
	"github.com/berth-run/berth/workflows/internal/run"
)

// Register adds every workflow to a worker or a replayer.
func Register(registry worker.WorkflowRegistry) {
	registry.RegisterWorkflowWithOptions(run.Workflow, workflow.RegisterOptions{Name: wire.RunWorkflow})
	registry.RegisterWorkflowWithOptions(run.Reap, workflow.RegisterOptions{Name: wire.ReapWorkflow})
	registry.RegisterWorkflowWithOptions(run.WakeDependents, workflow.RegisterOptions{Name: wire.WakeWorkflow})
	registry.RegisterWorkflowWithOptions(broker.Workflow, workflow.RegisterOptions{Name: wire.BrokerWorkflow})
	registry.RegisterWorkflowWithOptions(instance.Workflow, workflow.RegisterOptions{Name: wire.InstanceWorkflow})
	registry.RegisterWorkflowWithOptions(instance.Volume, workflow.RegisterOptions{Name: wire.VolumeWorkflow})
	registry.RegisterWorkflowWithOptions(instance.BackendCall, workflow.RegisterOptions{Name: wire.BackendCallWorkflow})
}
