// Package virtual runs one workflow in virtual time for tests, through any number of continue-as-news.
package virtual

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sort"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
)

// Epoch is when virtual time begins.
var Epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// World is all that surrounds a workflow. Its activities and callbacks run one at a time.
type World struct {
	t   testing.TB
	env *testsuite.TestWorkflowEnvironment
	// Executions counts the workflow's executions so far.
	Executions int
	// history is nil unless KeepLimits was called.
	history *history
	// handlers are the activities, for history to call.
	handlers map[string]handler

	mu     sync.Mutex
	setups []func(*testsuite.TestWorkflowEnvironment)
	agenda []*appointment
}

type appointment struct {
	at     time.Duration
	do     func()
	booked *testsuite.TestWorkflowEnvironment
}

// New returns an empty world.
func New(t testing.TB) *World { return &World{t: t, handlers: map[string]handler{}} }

// Now is the time since Epoch.
func (w *World) Now() time.Duration {
	if w.env == nil {
		return 0
	}
	return w.env.Now().Sub(Epoch)
}

// At does something at a time since Epoch, if the workflow is still running then.
func (w *World) At(at time.Duration, do func()) {
	i := sort.Search(len(w.agenda), func(i int) bool { return w.agenda[i].at > at })
	w.agenda = slices.Insert(w.agenda, i, &appointment{at: at, do: do})
	w.book()
}

// After is At, from now.
func (w *World) After(d time.Duration, do func()) { w.At(w.Now()+d, do) }

// book hands the environment the next appointment alone, since it has room for only so many.
func (w *World) book() {
	env := w.env
	if env == nil || len(w.agenda) == 0 || w.agenda[0].booked == env {
		return
	}
	next := w.agenda[0]
	next.booked = env
	env.RegisterDelayedCallback(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.agenda) == 0 || w.agenda[0] != next || env.IsWorkflowCompleted() {
			next.booked = nil // it is booked again when its turn comes
			return
		}
		w.agenda = w.agenda[1:]
		next.do()
		w.book()
	}, max(next.at-w.Now(), time.Nanosecond))
}

// Cancel cancels the workflow.
func (w *World) Cancel() { w.env.CancelWorkflow() }

// SuggestContinueAsNew makes the present execution's history look full.
func (w *World) SuggestContinueAsNew() { w.env.SetContinueAsNewSuggested(true) }

// Signal sends a signal.
func Signal[T any](w *World, name wire.Signal[T], payload T) {
	w.history.add(signalEvents, "the signal "+string(name), payload)
	w.env.SignalWorkflow(string(name), payload)
}

// SignalWithNext sends a signal that the workflow sees only together with its next event, as after a crash.
func SignalWithNext[T any](w *World, name wire.Signal[T], payload T) {
	w.env.SignalWorkflowSkippingWorkflowTask(string(name), payload)
}

// Serve answers an activity at once.
func Serve[In, Out any](w *World, name wire.Activity[In, Out], answer func(In) (Out, error)) {
	w.handlers[string(name)] = handlerOf(w.t, func(in In, reply func(Out, error)) {
		out, err := answer(in)
		w.After(time.Millisecond, func() { reply(out, err) })
	})
	w.setups = append(w.setups, func(env *testsuite.TestWorkflowEnvironment) {
		env.RegisterActivityWithOptions(func(_ context.Context, in In) (Out, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			return answer(in)
		}, activity.RegisterOptions{Name: string(name)})
	})
}

// ServeSlowly answers an activity when reply is called, from a later callback. A reply to an abandoned activity is dropped.
func ServeSlowly[In, Out any](w *World, name wire.Activity[In, Out], begin func(in In, reply func(Out))) {
	w.handlers[string(name)] = handlerOf(w.t, func(in In, reply func(Out, error)) {
		begin(in, func(out Out) { reply(out, nil) })
	})
	w.setups = append(w.setups, func(env *testsuite.TestWorkflowEnvironment) {
		env.RegisterActivityWithOptions(func(ctx context.Context, in In) (out Out, err error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			token := activity.GetInfo(ctx).TaskToken
			begin(in, func(out Out) {
				if w.env == env {
					require.NoError(w.t, env.CompleteActivity(token, out, nil))
				}
			})
			return out, activity.ErrResultPending
		}, activity.RegisterOptions{Name: string(name)})
	})
}

// Run executes a workflow to its end, and returns the last execution.
func Run[In any](w *World, name string, definition any, in In) *testsuite.TestWorkflowEnvironment {
	for {
		var suite testsuite.WorkflowTestSuite
		suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
		env := suite.NewTestWorkflowEnvironment()
		env.SetTestTimeout(time.Minute)
		env.RegisterWorkflowWithOptions(definition, workflow.RegisterOptions{Name: name})
		w.mu.Lock()
		env.SetStartTime(Epoch.Add(w.Now()))
		w.env = env
		w.Executions++
		for _, setup := range w.setups {
			setup(env)
		}
		w.history.begin(env, in)
		w.book()
		w.mu.Unlock()
		env.ExecuteWorkflow(name, in)

		next, continued := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
		if !continued {
			return env
		}
		in = *new(In)
		require.NoError(w.t, converter.GetDefaultDataConverter().FromPayloads(next.Input, &in))
	}
}
