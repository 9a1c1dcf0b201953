package signals

import (
	"context"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// ForgetWorker sends a workflow's next task to any worker, without first waiting for the one that had it cached.
// It only saves time, so it reports no error.
func (c *Client) ForgetWorker(ctx context.Context, workflowID string) {
	_, _ = c.Temporal.WorkflowService().ResetStickyTaskQueue(ctx, &workflowservice.ResetStickyTaskQueueRequest{
		Namespace: c.Namespace, Execution: &common.WorkflowExecution{WorkflowId: workflowID},
	})
}

// AwaitSignals returns once a workflow has taken the signals that it was sent, which is when Temporal answers a query.
// It gives up after the time that a task may take.
func (c *Client) AwaitSignals(ctx context.Context, workflowID string) {
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	_, _ = c.Temporal.QueryWorkflow(ctx, workflowID, "", client.QueryTypeOpenSessions)
}
