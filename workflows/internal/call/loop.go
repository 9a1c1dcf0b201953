package call

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
)

// Loop is a workflow's one selector and one timer. Handlers run inside Wait, one at a time, so the
// workflow's state never changes under it.
type Loop struct {
	// Ctx outlives a cancellation of the workflow, which is an event like any other.
	Ctx      workflow.Context
	selector workflow.Selector
	alarm    time.Time
	disarm   workflow.CancelFunc
}

// NewLoop returns a loop that calls cancelled when the workflow is cancelled.
func NewLoop(ctx workflow.Context, cancelled func()) *Loop {
	detached, _ := workflow.NewDisconnectedContext(ctx)
	l := &Loop{Ctx: detached, selector: workflow.NewSelector(detached)}
	Go(l, func(inner workflow.Context) wire.None {
		ctx.Done().Receive(inner, nil)
		return wire.None{}
	}, func(wire.None) { cancelled() })
	return l
}

// Now is the workflow's time.
func (l *Loop) Now() time.Time { return workflow.Now(l.Ctx).UTC() }

// Wait blocks for one event, then handles all that are ready.
func (l *Loop) Wait() {
	l.selector.Select(l.Ctx)
	l.Drain()
}

// Drain handles the events that are ready, without yielding, and reports whether there were any.
// A workflow may continue as new only straight after a Drain, with nothing between that yields.
func (l *Loop) Drain() (found bool) {
	for l.selector.HasPending() {
		l.selector.Select(l.Ctx)
		found = true
	}
	return found
}

// Full reports whether the history is long enough to continue as new.
func (l *Loop) Full(events int) bool {
	info := workflow.GetInfo(l.Ctx)
	return info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > events
}

// Alarm makes Wait return at a time, in place of any earlier alarm. The zero time sets none.
func (l *Loop) Alarm(at time.Time, summary string) {
	if at.Equal(l.alarm) {
		return
	}
	if l.disarm != nil {
		l.disarm()
	}
	l.alarm, l.disarm = at, nil
	if at.IsZero() {
		return
	}
	ctx, cancel := workflow.WithCancel(l.Ctx)
	l.disarm = cancel
	timer := workflow.NewTimerWithOptions(ctx, max(at.Sub(l.Now()), time.Millisecond), workflow.TimerOptions{Summary: summary})
	l.selector.AddFuture(timer, func(workflow.Future) {
		if ctx.Err() == nil {
			l.alarm, l.disarm = time.Time{}, nil
		}
	})
}

// On handles a signal.
func On[T any](l *Loop, name wire.Signal[T], handle func(T)) {
	l.selector.AddReceive(workflow.GetSignalChannel(l.Ctx, string(name)), func(c workflow.ReceiveChannel, _ bool) {
		var payload T
		if c.ReceiveAsync(&payload) { // false for a payload that does not decode
			handle(payload)
		}
	})
}

// Start runs an activity and handles its result, unless it is abandoned first.
func Start[In, Out any](l *Loop, options workflow.ActivityOptions, name wire.Activity[In, Out], in In, handle func(Out, error)) (abandon workflow.CancelFunc) {
	ctx, cancel := workflow.WithCancel(workflow.WithActivityOptions(l.Ctx, options))
	l.selector.AddFuture(workflow.ExecuteActivity(ctx, string(name), in), func(f workflow.Future) {
		if ctx.Err() == nil {
			var out Out
			err := f.Get(l.Ctx, &out)
			handle(out, err)
		}
	})
	return cancel
}

// Go runs several steps beside the loop and handles their result, unless they are abandoned first.
// The steps must not change the workflow's state.
func Go[T any](l *Loop, steps func(workflow.Context) T, handle func(T)) (abandon workflow.CancelFunc) {
	ctx, cancel := workflow.WithCancel(l.Ctx)
	done, settle := workflow.NewFuture(ctx)
	var result T
	workflow.Go(ctx, func(ctx workflow.Context) {
		result = steps(ctx)
		settle.Set(nil, nil)
	})
	l.selector.AddFuture(done, func(workflow.Future) {
		if ctx.Err() == nil {
			handle(result)
		}
	})
	return cancel
}
