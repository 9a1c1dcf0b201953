// Package worker serves Berth's hooks and custom backends from a program of your own.
// It links neither berthd nor the Temporal server.
//
//	w, err := worker.New(ctx, "policy")
//	if err != nil {
//		return err
//	}
//	w.Admit("CheckBudget", checkBudget)
//	return w.Run(ctx)
package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/internal/temporal/connect"
	"github.com/berth-run/berth/internal/wire"
)

const (
	// stopGrace is how long a worker that is stopping lets calls finish, so that a create's reply is not lost.
	stopGrace = 30 * time.Second
	// idleWait is ample for sending the last call's result.
	idleWait = 2 * time.Second
)

// Worker serves one task queue. Register what it serves, and then call Run.
type Worker struct {
	client client.Client
	sdk    sdkworker.Worker
	// begun and finished count calls.
	begun, finished atomic.Int64
}

// New connects to Berth's Temporal through the variables that `berth temporal env` prints.
// The context bounds only the connecting. The worker logs to slog's default logger.
func New(ctx context.Context, taskQueue string) (*Worker, error) {
	if taskQueue == "" || taskQueue == wire.TaskQueue {
		return nil, errors.New("a worker needs a task queue other than " + wire.TaskQueue + ", which is Berth's own")
	}
	endpoint, err := endpointFromEnv()
	if err != nil {
		return nil, err
	}
	c, err := connect.Dial(ctx, endpoint, slog.Default())
	if err != nil {
		return nil, err
	}
	options := sdkworker.Options{DisableWorkflowWorker: true, WorkerStopTimeout: stopGrace}
	return &Worker{client: c, sdk: sdkworker.New(c, taskQueue, options)}, nil
}

// Admit serves an admit hook under the activity name that server.yml gives it.
func (w *Worker) Admit(name string, admit func(context.Context, hook.AdmitInput) (hook.AdmitResult, error)) {
	register(w, name, admit)
}

// BeforeStart serves a before_start hook.
func (w *Worker) BeforeStart(name string, prepare func(context.Context, hook.BeforeStartInput) (hook.BeforeStartResult, error)) {
	register(w, name, prepare)
}

// AfterFinish serves an after_finish hook.
func (w *Worker) AfterFinish(name string, notify func(context.Context, hook.AfterFinishInput) error) {
	register(w, name, func(ctx context.Context, in hook.AfterFinishInput) (struct{}, error) {
		return struct{}{}, notify(ctx, in)
	})
}

// Permanent makes a hook fail at once when it returns the result. Any other error is retried until the hook's timeout.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return temporal.NewNonRetryableApplicationError(err.Error(), "Permanent", nil)
}

// Backend serves a backend of type custom. A task queue has one at most.
func (w *Worker) Backend(b backend.Backend) {
	serve(w, "Offers", b.Offers)
	serve(w, "Create", b.Create)
	serve(w, "Get", b.Get)
	serve(w, "List", b.List)
	serve(w, "Delete", func(ctx context.Context, ref backend.Ref) (struct{}, error) { return struct{}{}, b.Delete(ctx, ref) })
}

// serve passes the kind of a backend's error on as the type of a Temporal failure.
func serve[In, Out any](w *Worker, name string, method func(context.Context, In) (Out, error)) {
	register(w, name, func(ctx context.Context, in In) (Out, error) {
		out, err := method(ctx, in)
		if err != nil {
			err = temporal.NewApplicationError(err.Error(), string(backend.KindOf(err)))
		}
		return out, err
	})
}

func register[In, Out any](w *Worker, name string, call func(context.Context, In) (Out, error)) {
	w.sdk.RegisterActivityWithOptions(func(ctx context.Context, in In) (Out, error) {
		w.begun.Add(1)
		defer w.finished.Add(1)
		return call(ctx, in)
	}, activity.RegisterOptions{Name: name})
}

// Run serves until the context ends, through restarts of berthd. It then gives the calls in
// progress 30 seconds to finish, and closes the connection.
func (w *Worker) Run(ctx context.Context) error {
	defer w.client.Close()
	interrupt, ended := make(chan any), make(chan error, 1)
	go func() { ended <- w.sdk.Run(interrupt) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		close(interrupt)
	}
	// The SDK spends the whole grace on a poll that raced the shutdown, so a while with no call ends the wait too.
	for {
		finished := w.finished.Load()
		select {
		case err := <-ended:
			return err
		case <-time.After(idleWait):
			if w.begun.Load() == finished {
				return nil
			}
		}
	}
}
