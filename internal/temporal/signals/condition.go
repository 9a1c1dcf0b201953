package signals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/berth-run/berth/internal/wire"
)

// An activity is failing once it has been tried so often, and the last try has only just ended. A job's watch also counts
// a try for each restart of berthd, but then goes on for hours.
const (
	failingAttempts = 10
	failingWithin   = 15 * time.Second
)

// Condition is how a workflow is doing.
type Condition struct {
	Running bool
	// Execution is the ID that Temporal calls a run ID.
	Execution string
	// Position is empty unless it is failing. It then stays the same until the workflow gets any further.
	Position string
	Cause    string
}

// Condition finds out whether a workflow is open, and whether its task or one of Berth's activities keeps failing.
// One that only waits for a worker is not failing.
func (c *Client) Condition(ctx context.Context, workflowID string) (Condition, error) {
	described, err := c.Temporal.DescribeWorkflowExecution(ctx, workflowID, "")
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return Condition{}, nil
	}
	info := described.GetWorkflowExecutionInfo()
	if info.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return Condition{}, err
	}
	condition := Condition{Running: true, Execution: info.GetExecution().GetRunId()}
	for _, activity := range described.GetPendingActivities() {
		ours := activity.GetActivityOptions().GetTaskQueue().GetName() == wire.TaskQueue // a hook has its own timeout
		// A stop fails for as long as its host is away, and ends when the job counts as lost.
		if ours && activity.GetActivityType().GetName() != string(wire.StopJob) && activity.GetAttempt() >= failingAttempts && time.Since(activity.GetLastAttemptCompleteTime().AsTime()) < failingWithin {
			condition.Position = condition.Execution + "/activity/" + activity.GetActivityId()
			condition.Cause = fmt.Sprintf("its activity %s keeps failing: %.300s", activity.GetActivityType().GetName(), activity.GetLastFailure().GetMessage())
			break
		}
	}
	if described.GetPendingWorkflowTask() == nil {
		return condition, nil
	}
	completed, cause, err := c.taskFailure(ctx, &workflowservice.GetWorkflowExecutionHistoryReverseRequest{
		Namespace: c.Namespace, Execution: info.GetExecution(), MaximumPageSize: 256,
	})
	if cause != "" {
		condition.Position, condition.Cause = fmt.Sprintf("%s/task/%d", condition.Execution, completed), cause
	}
	return condition, err
}

// taskFailure reads a history back to its last completed task, and returns that event's ID and why a later task failed, if
// any did. The pending task's own count of attempts will not do, since each signal resets it.
func (c *Client) taskFailure(ctx context.Context, request *workflowservice.GetWorkflowExecutionHistoryReverseRequest) (completed int64, cause string, err error) {
	for {
		page, err := c.Temporal.WorkflowService().GetWorkflowExecutionHistoryReverse(ctx, request)
		if err != nil {
			return 0, "", err
		}
		for _, event := range page.GetHistory().GetEvents() {
			failed, timedOut := event.GetWorkflowTaskFailedEventAttributes(), event.GetWorkflowTaskTimedOutEventAttributes()
			switch {
			case event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
				return event.GetEventId(), cause, nil
			case failed != nil:
				cause = fmt.Sprintf("its workflow task keeps failing: %.300s", cmp.Or(failed.GetFailure().GetMessage(), failed.GetCause().String()))
			case timedOut.GetTimeoutType() == enums.TIMEOUT_TYPE_START_TO_CLOSE:
				cause = cmp.Or(cause, "its workflow task keeps timing out")
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return 0, cause, nil
		}
	}
}
