package courier

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
)

// Snapshot queries a project's running broker for its state.
func (c *Courier) Snapshot(ctx context.Context, project string) (*placement.State, error) {
	reply, err := c.Client.QueryWorkflowWithOptions(ctx, &client.QueryWorkflowWithOptionsRequest{
		WorkflowID: wire.BrokerID(project), QueryType: wire.SnapshotQuery, QueryRejectCondition: enums.QUERY_REJECT_CONDITION_NOT_OPEN,
	})
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone || err == nil && reply.QueryRejected != nil {
		return nil, ErrNoWorkflow
	}
	if err != nil {
		return nil, err
	}
	state := &placement.State{}
	return state, reply.QueryResult.Get(state)
}

// Running reports whether a workflow is open.
func (c *Courier) Running(ctx context.Context, workflowID string) (bool, error) {
	described, err := c.Client.DescribeWorkflowExecution(ctx, workflowID, "")
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return false, nil
	}
	return described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}

// Aborted lists the workflows of Berth's that have closed since a time without completing.
func (c *Courier) Aborted(ctx context.Context, since time.Time) ([]string, error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf(
		"TaskQueue = '%s' AND ExecutionStatus IN ('Terminated', 'Failed', 'Canceled', 'TimedOut') AND CloseTime > '%s'",
		wire.TaskQueue, since.UTC().Format(time.RFC3339))}
	var ids []string
	for {
		page, err := c.Client.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, workflow := range page.Executions {
			ids = append(ids, workflow.Execution.WorkflowId)
		}
		if request.NextPageToken = page.NextPageToken; len(page.NextPageToken) == 0 {
			return ids, nil
		}
	}
}
