// Package courier starts Berth's workflows and sends them signals, from outside any workflow. Every call is safe to repeat.
package courier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// taskTimeout is how long a workflow stalls when its worker is killed in the middle of a task.
const taskTimeout = 3 * time.Second

// ErrNoWorkflow means that a signal's workflow has closed or was never started.
var ErrNoWorkflow = errors.New("the workflow is not running")

// Courier reaches the workflows of one namespace.
type Courier struct {
	Client client.Client
	// Hooks are those of server.yml.
	Hooks []wire.Hook
	// Searchable says that the namespace has Berth's search attributes.
	Searchable bool
}

func (c *Courier) options(id, project, summary string, attributes ...temporal.SearchAttributeUpdate) client.StartWorkflowOptions {
	options := client.StartWorkflowOptions{ID: id, TaskQueue: wire.TaskQueue, WorkflowTaskTimeout: taskTimeout, StaticSummary: summary}
	if c.Searchable {
		options.TypedSearchAttributes = temporal.NewSearchAttributes(append(attributes, wire.ProjectAttribute.ValueSet(project))...)
	}
	return options
}

func (c *Courier) hooksOf(project string) []wire.Hook {
	return slices.DeleteFunc(slices.Clone(c.Hooks), func(h wire.Hook) bool {
		return len(h.Projects) > 0 && !slices.Contains(h.Projects, project)
	})
}

// StartRun starts a stored run's workflow, and reports false if it has ever had one.
func (c *Courier) StartRun(ctx context.Context, run store.Run, terms wire.Terms) (started bool, err error) {
	options := c.options(run.WorkflowID, run.Project, fmt.Sprintf("%s %s of %s", run.Type, run.Name, run.User),
		wire.UserAttribute.ValueSet(run.User), wire.PriorityAttribute.ValueSet(int64(run.Priority)),
		wire.StatusAttribute.ValueSet(string(api.RunPending))) // what it is a moment later, which saves an upsert
	options.WorkflowIDReusePolicy = enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE
	options.WorkflowExecutionErrorWhenAlreadyStarted, options.EnableEagerStart = true, true
	_, err = c.Client.ExecuteWorkflow(ctx, options, wire.RunWorkflow, wire.RunInput{
		ID: run.ID, Project: run.Project, User: run.User, Submitted: run.SubmittedAt.Time(),
		Priority: wire.Priority{Value: run.Priority, Version: run.PriorityVersion},
		Terms:    terms, Hooks: c.hooksOf(run.Project), Searchable: c.Searchable,
	})
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return false, nil
	}
	return err == nil, err
}

// Reap starts the workflow that ends a run which has lost its own.
func (c *Courier) Reap(ctx context.Context, run store.Run, result wire.RunResult) error {
	options := c.options(wire.ReapID(run.Project, run.Name, run.ID), run.Project, "clears up after "+run.Name)
	options.WorkflowIDReusePolicy = enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY
	_, err := c.Client.ExecuteWorkflow(ctx, options, wire.ReapWorkflow, wire.ReapInput{
		RevisionRef: wire.RevisionRef{RunID: run.ID, Revision: run.Revision}, Result: result, Hooks: c.hooksOf(run.Project),
	})
	return err
}

// Orphaned is the end of a run whose workflow is gone.
var Orphaned = wire.RunResult{Reason: api.ReasonWorkflowTerminated, Message: "Its workflow was terminated in Temporal"}

// ToRun signals a run.
func ToRun[T any](ctx context.Context, c *Courier, run store.Run, signal wire.Signal[T], payload T) error {
	err := c.Client.SignalWorkflow(ctx, run.WorkflowID, "", string(signal), payload)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return ErrNoWorkflow
	}
	return err
}

// ToBroker signals a project's broker, and starts one if there is none.
func ToBroker[T any](ctx context.Context, c *Courier, project string, signal wire.Signal[T], payload T) error {
	id := wire.BrokerID(project)
	err := c.Client.SignalWorkflow(ctx, id, "", string(signal), payload)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		options := c.options(id, project, "the queue and leases of project "+project)
		_, err = c.Client.SignalWithStartWorkflow(ctx, id, string(signal), payload, options, wire.BrokerWorkflow, wire.BrokerInput{Project: project})
	}
	return err
}

// Demand passes a replica's demand to its broker. SQL must have it first.
func (c *Courier) Demand(ctx context.Context, project string, demand wire.Demand) error {
	signal := wire.Release
	if demand.Request != nil {
		signal = wire.Request
	}
	return ToBroker(ctx, c, project, signal, demand)
}

// Announce tells the broker how an instance stands.
func (c *Courier) Announce(ctx context.Context, instance store.Instance) error {
	return ToBroker(ctx, c, instance.Project, wire.Capacity, wire.Holdings{Hosts: []wire.HostUpdate{instance.Update()}})
}

// ToInstance signals an instance, and starts its workflow if there is none.
func (c *Courier) ToInstance(ctx context.Context, instance store.Instance, signal wire.Signal[wire.None]) error {
	options := c.options(instance.WorkflowID, instance.Project, "instance "+instance.Name)
	_, err := c.Client.SignalWithStartWorkflow(ctx, instance.WorkflowID, string(signal), wire.None{}, options,
		wire.InstanceWorkflow, wire.InstanceInput{ID: instance.ID})
	return err
}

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
