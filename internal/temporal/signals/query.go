package signals

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/wire"
)

const queryDeadline = 5 * time.Second

// Snapshot returns the state of a project's broker. It starts a broker where none is running, and waits for one that is recovering.
func (c *Client) Snapshot(ctx context.Context, project string) (*state.State, error) {
	ctx, cancel := context.WithTimeout(ctx, queryDeadline)
	defer cancel()
	for {
		state, err := c.querySnapshot(ctx, project)
		if _, recovering := errors.AsType[*serviceerror.QueryFailed](err); !recovering && !errors.Is(err, ErrNoWorkflow) {
			return state, err
		}
		if errors.Is(err, ErrNoWorkflow) {
			if err := ToBroker(ctx, c, project, wire.Capacity, wire.Holdings{}); err != nil {
				return nil, err
			}
		}
		if sleep.For(ctx, 25*time.Millisecond) != nil {
			return nil, err
		}
	}
}

func (c *Client) querySnapshot(ctx context.Context, project string) (*state.State, error) {
	broker, err := c.BrokerOf(ctx, project)
	if err != nil {
		return nil, err
	}
	reply, err := c.queryBroker(ctx, broker, &client.QueryWorkflowWithOptionsRequest{QueryType: wire.SnapshotQuery})
	if err != nil {
		return nil, err
	}
	snapshot := &state.State{}
	return snapshot, reply.Get(snapshot)
}

// LikelyHosts asks a broker where the runs near the head of its queue will need their images. It starts none.
func (c *Client) LikelyHosts(ctx context.Context, broker string) (likely []placement.LikelyHost, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryDeadline)
	defer cancel()
	reply, err := c.queryBroker(ctx, broker, &client.QueryWorkflowWithOptionsRequest{QueryType: wire.LikelyHostsQuery, Args: []any{time.Now()}})
	if err == nil {
		err = reply.Get(&likely)
	}
	return likely, err
}

func (c *Client) queryBroker(ctx context.Context, broker string, query *client.QueryWorkflowWithOptionsRequest) (converter.EncodedValue, error) {
	query.WorkflowID, query.QueryRejectCondition = wire.BrokerID(broker), enums.QUERY_REJECT_CONDITION_NOT_OPEN
	reply, err := c.Temporal.QueryWorkflowWithOptions(ctx, query)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone || err == nil && reply.QueryRejected != nil {
		return nil, ErrNoWorkflow
	}
	if err != nil {
		return nil, err
	}
	return reply.QueryResult, nil
}

// Running reports whether a workflow is open.
func (c *Client) Running(ctx context.Context, workflowID string) (bool, error) {
	described, err := c.Temporal.DescribeWorkflowExecution(ctx, workflowID, "")
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return false, nil
	}
	return described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}

// Aborted lists the workflows of Berth's that have closed since a time without completing.
func (c *Client) Aborted(ctx context.Context, since time.Time) ([]string, error) {
	return c.list(ctx, fmt.Sprintf("ExecutionStatus IN ('Terminated', 'Failed', 'Canceled', 'TimedOut') AND CloseTime > '%s'", since.UTC().Format(time.RFC3339)))
}

// ReportedFailing lists the open workflows of Berth's whose tasks Temporal itself has seen fail several times in a row.
// A cluster that is too old to note that lists none.
func (c *Client) ReportedFailing(ctx context.Context) ([]string, error) {
	ids, err := c.list(ctx, "ExecutionStatus = 'Running' AND TemporalReportedProblems IS NOT NULL")
	if _, unknown := errors.AsType[*serviceerror.InvalidArgument](err); unknown {
		return nil, nil
	}
	return ids, err
}

func (c *Client) list(ctx context.Context, condition string) ([]string, error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue = '" + wire.TaskQueue + "' AND " + condition}
	var ids []string
	for {
		page, err := c.Temporal.ListWorkflow(ctx, request)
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
