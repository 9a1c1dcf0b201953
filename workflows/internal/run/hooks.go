package run

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/shellword"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

const (
	// hookPickup is how long blocks are held for a before_start hook that no worker takes.
	hookPickup = 3 * time.Second
	// hookPause is how long the run then stays out of the queue.
	hookPause = 10 * time.Second
	// maxHookEnv bounds what one hook adds, since its result enters the history once for each replica.
	maxHookEnv = 16 << 10
)

func hooksAt(hooks []wire.Hook, point wire.HookPoint) []wire.Hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(h wire.Hook) bool { return h.Point != point })
}

func timeoutOf(h wire.Hook) time.Duration { return cmp.Or(h.Timeout.Std(), wire.DefaultHookTimeout) }

func waitingFor(h wire.Hook) string {
	return fmt.Sprintf("Waiting for the %s hook %s, which needs a worker on the task queue %s", h.Point, h.Activity, h.TaskQueue)
}

// callHook retries a hook until its timeout. A pickup of 0 waits as long for a worker. One try gets half
// of the time, so that a call that is lost with its worker or its connection is repeated.
func callHook[In any](ctx workflow.Context, h wire.Hook, pickup time.Duration, in In) (json.RawMessage, error) {
	return call.Do(ctx, workflow.ActivityOptions{
		Summary: string(h.Point) + " hook", TaskQueue: h.TaskQueue,
		ScheduleToCloseTimeout: timeoutOf(h), StartToCloseTimeout: timeoutOf(h) / 2, ScheduleToStartTimeout: pickup,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 30 * time.Second},
	}, wire.Activity[In, json.RawMessage](h.Activity), in)
}

// askHook is callHook for a result that matters. An unknown key is a failure: a misspelt "refuse" must not admit a run.
func askHook[Out, In any](ctx workflow.Context, h wire.Hook, pickup time.Duration, in In) (out Out, err error) {
	text, err := callHook(ctx, h, pickup, in)
	if err != nil || len(text) == 0 {
		return out, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	//workflowcheck:ignore
	if err := decoder.Decode(&out); err != nil {
		return out, fmt.Errorf("its result cannot be read: %w", err)
	}
	return out, nil
}

// checkEnv refuses what no job could be started with, so that it fails the hook and not every attempt.
func checkEnv(env map[string]string) error {
	size := 0
	for _, name := range workflow.DeterministicKeys(env) {
		if !shellword.IsName(name) || strings.ContainsRune(env[name], 0) {
			return fmt.Errorf("%.64q is not a variable's name, or its value holds a NUL", name)
		}
		size += len(name) + len(env[name])
	}
	if size > maxHookEnv {
		return fmt.Errorf("its env has %d bytes, and may have %d", size, maxHookEnv)
	}
	return nil
}

func neverPickedUp(err error) bool {
	timeout, ok := errors.AsType[*temporal.TimeoutError](err)
	return ok && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START
}

func hookFailure(h wire.Hook, err error) string {
	why := err.Error()
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		why = failure.Message()
	} else if temporal.IsTimeoutError(err) {
		why = fmt.Sprintf("no worker on the task queue %s answered within %s", h.TaskQueue, timeoutOf(h))
	}
	return fmt.Sprintf("The %s hook %s failed: %s", h.Point, h.Activity, truncate(why, 1000))
}

// preparation is what a replica's before_start hooks came to.
type preparation struct {
	env     map[string]string
	ignored []string
	// missing is a hook that has no worker yet, and blocked the failure of one that must not be ignored.
	missing *wire.Hook
	blocked string
}

// prepare calls the before_start hooks, if there are any, and then launches an attempt.
func (r *run) prepare(rep *replica) {
	hooks := hooksAt(r.in.Hooks, wire.BeforeStart)
	if len(hooks) == 0 {
		r.launch(rep, nil)
		return
	}
	if rep.abandonHooks != nil || !r.mayCallHook(rep.Terms) {
		return
	}
	in := hook.BeforeStartInput{Replica: rep.Number, Attempt: rep.Attempts + 1}
	for _, node := range rep.Lease.Nodes {
		in.Instances = append(in.Instances, node.Instance)
	}
	revision, missedSince := wire.RevisionRef{RunID: r.in.ID, Revision: rep.Terms.Revision}, cmp.Or(rep.HookMissed, r.Now())
	rep.Note = note{api.WhyHook, waitingFor(hooks[0])}
	lease, inSQL := rep.Lease.Lease, !rep.alone() && r.bounded()
	rep.abandonHooks = callHooks(r, rep.Terms, func(ctx workflow.Context) preparation {
		p := beforeStart(ctx, hooks, revision, in, missedSince)
		if inSQL && p.env != nil {
			env := wire.HookEnv{RunID: revision.RunID, Lease: lease, Env: p.env}
			if _, err := call.Local(ctx, "for the jobs", wire.StoreHookEnv, env); err != nil {
				p.blocked = err.Error()
			}
			p.env = nil
		}
		return p
	}, func(p preparation) {
		rep.abandonHooks, rep.HookMissed = nil, missedSince
		r.onPrepared(rep, p)
	})
}

func beforeStart(ctx workflow.Context, hooks []wire.Hook, revision wire.RevisionRef, in hook.BeforeStartInput, missedSince time.Time) preparation {
	p := preparation{env: map[string]string{}}
	var err error
	if in.Run, err = call.Local(ctx, "for the hooks", wire.DescribeRun, revision); err != nil {
		return preparation{blocked: hookFailure(hooks[0], err)}
	}
	for _, h := range hooks {
		result, err := askHook[hook.BeforeStartResult](ctx, h, min(hookPickup, timeoutOf(h)), in)
		if err == nil {
			err = checkEnv(result.Env)
		}
		switch {
		case err == nil:
			for _, name := range workflow.DeterministicKeys(result.Env) {
				p.env[name] = result.Env[name]
			}
		case neverPickedUp(err) && workflow.Now(ctx).Sub(missedSince) < timeoutOf(h):
			return preparation{missing: &h}
		case h.OnFailure == wire.Ignore:
			p.ignored = append(p.ignored, hookFailure(h, err))
		default:
			return preparation{ignored: p.ignored, blocked: hookFailure(h, err)}
		}
	}
	return p
}

func (r *run) onPrepared(rep *replica, p preparation) {
	for _, failure := range p.ignored {
		r.replicaEvent(rep, failure)
	}
	switch {
	case rep.Halt != nil || rep.Evicted != "": // step deals with these
	case p.blocked != "":
		rep.Halt = &wire.RunResult{Reason: api.ReasonHookFailed, Message: p.blocked}
	case p.missing != nil: // others use the blocks meanwhile
		if !rep.Patient {
			rep.waitFrom(r.Now())
		}
		r.release(rep)
		r.backOff(rep, min(hookPause, timeoutOf(*p.missing)), note{api.WhyHook, waitingFor(*p.missing)})
	default:
		r.launch(rep, p.env)
	}
}

// afterFinish calls every after_finish hook. A blocking one that fails can no longer stop the run, so it fails the workflow.
func afterFinish(ctx workflow.Context, hooks []wire.Hook, revision wire.RevisionRef, result wire.RunResult, attempts int) error {
	if hooks = hooksAt(hooks, wire.AfterFinish); len(hooks) == 0 {
		return nil
	}
	described, err := call.Local(ctx, "for the hooks", wire.DescribeRun, revision)
	if err != nil {
		return err
	}
	in := hook.AfterFinishInput{
		Run: described, Status: string(result.Reason.Status()), Reason: string(result.Reason), Message: result.Message, Attempts: attempts,
	}
	var blocked error
	for _, h := range hooks {
		_, err := callHook(ctx, h, 0, in)
		if err == nil {
			continue
		}
		failure := hookFailure(h, err)
		if _, err := call.Local(ctx, "hook failed", wire.RecordEvent, wire.RunEvent{RunID: described.ID, Project: described.Project, Message: failure}); err != nil {
			return err
		}
		if h.OnFailure != wire.Ignore {
			blocked = temporal.NewApplicationError(failure, "HookFailed")
		}
	}
	return blocked
}
