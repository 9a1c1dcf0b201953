package signals

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// customBackend sends each call to a task queue, as an activity named after the method.
type customBackend struct {
	client                   *Client
	project, name, taskQueue string
	timeout                  time.Duration
}

// CustomBackend returns a backend that a worker on the task queue serves.
func (c *Client) CustomBackend(project, name, taskQueue string, timeout time.Duration) backend.Backend {
	return &customBackend{client: c, project: project, name: name, taskQueue: taskQueue, timeout: timeout}
}

func (b *customBackend) Offers(ctx context.Context, query backend.Query) ([]backend.Offer, error) {
	return callBackend[[]backend.Offer](ctx, b, "Offers", query)
}

func (b *customBackend) Create(ctx context.Context, request backend.CreateRequest) (backend.Machine, error) {
	return callBackend[backend.Machine](ctx, b, "Create", request)
}

func (b *customBackend) Get(ctx context.Context, ref backend.Ref) (backend.Machine, error) {
	return callBackend[backend.Machine](ctx, b, "Get", ref)
}

func (b *customBackend) List(ctx context.Context, filter backend.Filter) ([]backend.Machine, error) {
	return callBackend[[]backend.Machine](ctx, b, "List", filter)
}

func (b *customBackend) Delete(ctx context.Context, ref backend.Ref) error {
	_, err := callBackend[json.RawMessage](ctx, b, "Delete", ref)
	return err
}

// pickup is how long a call waits for a worker to take it.
const pickup = 4 * time.Second

func callBackend[Out, In any](ctx context.Context, b *customBackend, method string, in In) (out Out, err error) {
	call := wire.BackendCall{TaskQueue: b.taskQueue, Activity: method, Pickup: pickup, Timeout: b.timeout}
	if deadline, bounded := ctx.Deadline(); bounded { // the worker must not begin after the caller has given up
		call.Timeout = max(min(call.Timeout, time.Until(deadline)), time.Second)
	}
	if call.Input, err = json.Marshal(in); err != nil {
		return out, backend.Errorf(backend.Invalid, "encode the call: %w", err)
	}
	options := b.client.options("backend/"+b.project+"/"+b.name+"/"+method+"/"+store.NewID(), b.project, method+" on "+b.name)
	options.WorkflowExecutionTimeout, options.EnableEagerStart = call.Timeout, true
	workflow, err := b.client.Temporal.ExecuteWorkflow(ctx, options, wire.BackendCallWorkflow, call)
	if err == nil {
		err = workflow.Get(ctx, &out)
	}
	return out, b.classify(err)
}

func (b *customBackend) classify(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return backend.Errorf(backend.ErrorKind(failure.Type()), "%s", failure.Message())
	}
	if timeout, ok := errors.AsType[*temporal.TimeoutError](err); ok && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START {
		return backend.Errorf(backend.Unavailable, "no worker is listening on the task queue %s", b.taskQueue)
	}
	return backend.Errorf(backend.Transient, "call the task queue %s: %w", b.taskQueue, err)
}
