package signals

import (
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/berth-run/berth/internal/wire"
)

// ReplaceBroker terminates one execution of a project's broker, and starts a successor that recovers from SQL.
func (c *Client) ReplaceBroker(ctx context.Context, project, execution, why string) error {
	broker, err := c.BrokerOf(ctx, project)
	if err != nil {
		return err
	}
	err = c.Temporal.TerminateWorkflow(ctx, wire.BrokerID(broker), execution, why)
	if _, closed := errors.AsType[*serviceerror.NotFound](err); err != nil && !closed { // another worker may have been first
		return err
	}
	return ToBroker(ctx, c, project, wire.Capacity, wire.Holdings{})
}

// FirstReleaseBroker returns the execution of a project's broker if the first release started it, and otherwise nothing.
func (c *Client) FirstReleaseBroker(ctx context.Context, project string) (execution string, err error) {
	described, err := c.Temporal.DescribeWorkflowExecution(ctx, wire.BrokerID(project), "")
	if _, none := errors.AsType[*serviceerror.NotFound](err); none {
		return "", nil
	}
	info := described.GetWorkflowExecutionInfo()
	if info.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING || info.GetMemo().GetFields()[wire.RecordsDecisions] != nil {
		return "", err
	}
	return info.GetExecution().GetRunId(), nil
}
