package virtual

import (
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// The defaults of a Temporal server, which the SDK's test environment does not have.
const (
	maxPayload      = 2 << 20
	maxTaskBytes    = 4 << 20
	maxPending      = 2000
	maxEvents       = 50 << 10
	maxBytes        = 50 << 20
	suggestedEvents = 4 << 10
	suggestedBytes  = 4 << 20
	maxBuffered     = 100
)

const (
	// eventOverhead is a generous size for an event without its payload.
	eventOverhead = 400
	// signalEvents and resultEvents assume the worst: that each gets a workflow task, of three events, to itself.
	signalEvents = 1 + 3
	resultEvents = 2 + 3
	// cancelTakes is how long a cancelled activity stays pending if its worker has died.
	cancelTakes = 30 * time.Second
)

// history estimates an execution's history, shows the workflow its length and size, and fails the test past a limit.
type history struct {
	interceptor.WorkerInterceptorBase
	world *World
	// answers is how many signals a local activity with that input may cause.
	answers func(input any) int

	mu            sync.Mutex
	env           *testsuite.TestWorkflowEnvironment
	events, bytes int
}

// KeepLimits fails the test where a Temporal server would fail the workflow's task or terminate it.
// answers says how many signals can arrive because of a local activity's input, while it holds the task open.
func (w *World) KeepLimits(answers func(input any) int) {
	w.history = &history{world: w, answers: answers}
}

func (h *history) begin(env *testsuite.TestWorkflowEnvironment, input any) {
	if h == nil {
		return
	}
	env.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{h}, DeadlockDetectionTimeout: time.Minute})
	h.mu.Lock()
	h.env, h.events, h.bytes = env, 0, 0
	h.mu.Unlock()
	h.add(3, "the workflow's input", input)
}

// add notes events, of which one has a payload, and returns their size. It runs only in tests, whose workflows never replay.
//
//workflowcheck:ignore
func (h *history) add(events int, what string, payload any) int {
	if h == nil {
		return 0
	}
	text, err := json.Marshal(payload)
	assert.NoError(h.world.t, err)
	h.mu.Lock()
	defer h.mu.Unlock()
	size := len(text) + events*eventOverhead
	h.events, h.bytes = h.events+events, h.bytes+size
	h.check(what+", in bytes", len(text), maxPayload)
	h.check("the history, in events", h.events, maxEvents)
	h.check("the history, in bytes", h.bytes, maxBytes)
	return size
}

func (h *history) check(what string, got, limit int) {
	if got > limit && !h.world.t.Failed() {
		h.world.t.Errorf("%s: %d, and Temporal allows %d", what, got, limit)
	}
}

// show runs in the workflow, whose info it writes to.
func (h *history) show() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.env.SetCurrentHistoryLength(h.events)
	h.env.SetCurrentHistorySize(h.bytes)
	h.env.SetContinueAsNewSuggested(h.events >= suggestedEvents || h.bytes >= suggestedBytes)
}

// InterceptWorkflow implements interceptor.WorkerInterceptor.
func (h *history) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &inbound{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}, history: h}
}

// handler is an activity whose input and result pass through JSON, as they do through Temporal.
type handler func(input any, reply func(result any, err error))

func handlerOf[In, Out any](t testing.TB, begin func(In, func(Out, error))) handler {
	codec := converter.GetDefaultDataConverter()
	return func(input any, reply func(any, error)) {
		var in In
		sent, err := codec.ToPayload(input)
		assert.NoError(t, errors.Join(err, codec.FromPayload(sent, &in)))
		begin(in, func(out Out, failure error) {
			result, err := codec.ToPayloads(out)
			assert.NoError(t, err)
			reply(result, failure)
		})
	}
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	history *history
}

func (i *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return i.Next.Init(&outbound{WorkflowOutboundInterceptorBase: interceptor.WorkflowOutboundInterceptorBase{Next: next}, history: i.history})
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	history *history
	pending []pending
	// cancelled has the times at which activities were.
	cancelled []time.Time
	// taskBytes is what has been sent since an activity last ended.
	taskBytes int
}

type pending struct {
	ctx    workflow.Context
	name   string
	local  bool
	future workflow.Future
}

// collect notes the activities that have ended. It polls, since a coroutine for each would be woken by every task.
func (o *outbound) collect(ctx workflow.Context) {
	o.pending = slices.DeleteFunc(o.pending, func(p pending) bool {
		var result json.RawMessage
		if p.future.IsReady() {
			_ = p.future.Get(ctx, &result) // a failure has no result
		} else if p.ctx.Err() == nil {
			return false
		}
		if p.local {
			o.taskBytes += o.history.add(1, "the result of "+p.name, result)
			return true
		}
		if !p.future.IsReady() {
			o.cancelled = append(o.cancelled, o.Next.Now(ctx))
		}
		o.history.add(resultEvents, "the result of "+p.name, result)
		o.taskBytes = 0
		return true
	})
	for len(o.cancelled) > 0 && o.Next.Now(ctx).Sub(o.cancelled[0]) > cancelTakes {
		o.cancelled = o.cancelled[1:]
	}
}

// GetInfo brings the history up to date whenever the workflow looks at it.
func (o *outbound) GetInfo(ctx workflow.Context) *workflow.Info {
	o.collect(ctx)
	o.history.show()
	return o.Next.GetInfo(ctx)
}

// ExecuteActivity calls the world's handler itself. The test environment deadlocks when a thousand activities start at once.
func (o *outbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	if len(o.pending)+len(o.cancelled) >= maxPending {
		o.collect(ctx)
	}
	o.taskBytes += o.history.add(1, "the input of "+name, args[0])
	o.history.check("a workflow task's commands, in bytes", o.taskBytes, maxTaskBytes)
	w, env := o.history.world, o.history.env
	future, settle := workflow.NewFuture(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handlers[name](args[0], func(result any, err error) {
		if w.env == env && ctx.Err() == nil {
			settle.Set(result, err)
		}
	})
	o.pending = append(o.pending, pending{ctx, name, false, future})
	o.history.check("pending activities", len(o.pending)+len(o.cancelled), maxPending)
	return future
}

func (o *outbound) ExecuteLocalActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	o.history.check("signals that arrive during the local activity "+name, o.history.answers(args[0]), maxBuffered)
	future := o.Next.ExecuteLocalActivity(ctx, name, args...)
	o.pending = append(o.pending, pending{ctx, name, true, future})
	return future
}
