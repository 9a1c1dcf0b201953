// Package signals starts, signals and queries Berth's workflows, from outside any workflow. Every call is safe to repeat.
package signals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// taskTimeout is how long a workflow stalls when its worker is killed in the middle of a task.
const taskTimeout = 3 * time.Second

// ErrNoWorkflow means that a signal's workflow has closed or was never started.
var ErrNoWorkflow = errors.New("the workflow is not running")

// Client reaches the workflows of one namespace.
type Client struct {
	Temporal  client.Client
	Namespace string
	// BrokerOf names the broker that serves a project.
	BrokerOf func(ctx context.Context, project string) (string, error)
	// Hooks are those of server.yml.
	Hooks []wire.Hook
	// Searchable says that the namespace has Berth's search attributes.
	Searchable bool

	// announcers has an *announcer for each project.
	announcers sync.Map
}

func (c *Client) options(id, project, summary string, attributes ...temporal.SearchAttributeUpdate) client.StartWorkflowOptions {
	options := client.StartWorkflowOptions{ID: id, TaskQueue: wire.TaskQueue, WorkflowTaskTimeout: taskTimeout, StaticSummary: summary}
	if c.Searchable {
		options.TypedSearchAttributes = temporal.NewSearchAttributes(append(attributes, wire.ProjectAttribute.ValueSet(project))...)
	}
	return options
}

func (c *Client) hooksOf(project string) []wire.Hook {
	return slices.DeleteFunc(slices.Clone(c.Hooks), func(h wire.Hook) bool {
		return len(h.Projects) > 0 && !slices.Contains(h.Projects, project)
	})
}

// StartRun starts a stored run's workflow, and reports false if it has ever had one.
// Only a point has a grant.
func (c *Client) StartRun(ctx context.Context, run store.Run, terms wire.Terms, grant *wire.Granted) (started bool, err error) {
	status := api.RunPending // what it is a moment later, which saves an upsert
	if grant != nil {
		status = api.RunRunning
	}
	options := c.options(run.WorkflowID, run.Project, fmt.Sprintf("%s %s of %s", run.Type, run.Name, run.User),
		wire.UserAttribute.ValueSet(run.User), wire.PriorityAttribute.ValueSet(int64(run.Priority)),
		wire.StatusAttribute.ValueSet(string(status)))
	options.WorkflowIDReusePolicy, options.WorkflowTaskTimeout = enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, wire.RunTaskTimeout(terms.Jobs())
	options.WorkflowExecutionErrorWhenAlreadyStarted, options.EnableEagerStart = true, true
	_, err = c.Temporal.ExecuteWorkflow(ctx, options, wire.RunWorkflow, wire.RunInput{
		ID: run.ID, Project: run.Project, User: run.User, Submitted: run.SubmittedAt.Time(),
		Priority: wire.Priority{Value: run.Priority, Version: run.PriorityVersion}, Hold: wire.Hold{Held: run.Held, Version: run.HoldVersion},
		Terms: terms, Grant: grant, Hooks: c.hooksOf(run.Project), Searchable: c.Searchable,
	})
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return false, nil
	}
	return err == nil, err
}

// Reap starts the workflow that ends a run which has lost its own.
func (c *Client) Reap(ctx context.Context, run store.Run, result wire.RunResult) error {
	options := c.options(wire.ReapID(run.Project, run.Name, run.ID), run.Project, "clears up after "+run.Name)
	options.WorkflowIDReusePolicy = enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY
	_, err := c.Temporal.ExecuteWorkflow(ctx, options, wire.ReapWorkflow, wire.ReapInput{
		RevisionRef: wire.RevisionRef{RunID: run.ID, Revision: run.Revision}, Result: result, Hooks: c.hooksOf(run.Project),
		Sweep: run.Points > 0, Announce: true,
	})
	return err
}

// WakeDependents starts the workflow that tells a run's dependents of its end. There may be thousands.
func (c *Client) WakeDependents(ctx context.Context, run store.Run) error {
	options := c.options(wire.WakeID(run.Project, run.Name, run.ID), run.Project, "wakes the runs that depend on "+run.Name)
	options.EnableEagerStart = true
	_, err := c.Temporal.ExecuteWorkflow(ctx, options, wire.WakeWorkflow, run.ID)
	return err
}

// Orphaned is the end of a run whose workflow is gone.
var Orphaned = wire.RunResult{Reason: api.ReasonWorkflowTerminated, Message: "Its workflow was terminated in Temporal"}
