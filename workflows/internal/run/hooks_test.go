package run_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows/internal/run"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

const hookTimeout = time.Minute

type hookActivity = wire.Activity[json.RawMessage, json.RawMessage]

var (
	errBroken = temporal.NewNonRetryableApplicationError("the ledger is down", "Permanent", nil)
	// errNoWorker is what Temporal reports for an activity that nobody takes.
	errNoWorker = temporal.NewTimeoutError(enums.TIMEOUT_TYPE_SCHEDULE_TO_START, nil)
)

// hooked is a rig with hooks.
type hooked struct {
	*rig
	// calls are the hooks' names in the order called, and inputs the last input of each.
	calls  []string
	inputs map[string]string
	// late are the events that were recorded after the last report.
	late []string
}

func newHooked(t *testing.T, keys string, scripts ...script) *hooked {
	h := &hooked{rig: newTask(t, keys, append(scripts, script{runs: time.Minute})...), inputs: map[string]string{}}
	virtual.Serve(h.World, wire.DescribeRun, func(ref wire.RevisionRef) (hook.Run, error) { return hook.Run{ID: ref.RunID}, nil })
	virtual.Serve(h.World, wire.RecordEvent, func(event wire.RunEvent) (wire.None, error) {
		h.late = append(h.late, event.Message)
		return wire.None{}, nil
	})
	return h
}

func (h *hooked) list(point wire.HookPoint, name string, onFailure wire.OnFailure) {
	h.in.Hooks = append(h.in.Hooks, wire.Hook{Point: point, Activity: name, TaskQueue: "hooks", Timeout: spec.Duration(hookTimeout), OnFailure: onFailure})
}

func (h *hooked) hook(point wire.HookPoint, name string, onFailure wire.OnFailure, answer func() (string, error)) {
	h.list(point, name, onFailure)
	virtual.Serve(h.World, hookActivity(name), func(in json.RawMessage) (json.RawMessage, error) {
		h.calls, h.inputs[name] = append(h.calls, name), string(in)
		text, err := answer()
		if err != nil {
			return nil, err
		}
		return json.RawMessage(text), nil
	})
}

func returns(text string) func() (string, error) { return func() (string, error) { return text, nil } }

func fails(err error) func() (string, error) { return func() (string, error) { return "", err } }

func (h *hooked) said() string {
	var events []string
	for _, report := range h.reports {
		events = append(events, report.Events...)
	}
	return strings.Join(append(events, h.late...), "\n")
}

func TestHooksAreCalledInOrderAndTheLaterEnvWins(t *testing.T) {
	h := newHooked(t, "retry: true", script{runs: time.Second, outcome: exit(1)})
	h.hook(wire.AfterFinish, "notify", wire.Block, returns(`"anything at all"`))
	h.hook(wire.BeforeStart, "first", wire.Block, returns(`{"env": {"A": "1", "B": "1"}}`))
	h.hook(wire.BeforeStart, "second", wire.Block, returns(`{"env": {"B": "2"}}`))
	h.hook(wire.Admit, "check", wire.Block, returns(`null`))

	require.Equal(t, api.ReasonAllJobsDone, h.run().Reason)
	require.Equal(t, []string{"check", "first", "second", "first", "second", "notify"}, h.calls)
	require.Equal(t, map[string]string{"A": "1", "B": "2"}, h.jobs[1].Env)
	require.Contains(t, h.inputs["first"], `"attempt":2`)
	require.Contains(t, h.inputs["notify"], `"status":"done","reason":"all_jobs_done"`)
	require.Contains(t, h.inputs["notify"], `"attempts":2`)
}

func TestARefusedRunNeverJoinsTheQueueEvenIfFailuresAreIgnored(t *testing.T) {
	h := newHooked(t, "retry: always")
	h.hook(wire.Admit, "check", wire.Ignore, returns(`{"refuse": "over budget"}`))
	h.hook(wire.Admit, "later", wire.Block, returns(`{}`))
	h.hook(wire.AfterFinish, "notify", wire.Block, returns(`null`))

	require.Equal(t, wire.RunResult{Reason: api.ReasonRefusedByHook, Message: "The admit hook check refused it: over budget"}, h.run())
	require.Empty(t, h.demands)
	require.Equal(t, []string{"check", "notify"}, h.calls)
}

func TestTheRunQueuesAsItWasAmended(t *testing.T) {
	h := newHooked(t, "", script{runs: forever})
	h.hook(wire.Admit, "cap", wire.Block, returns(`{"amend": {"max_duration": "1h", "priority": 7}}`))
	virtual.Serve(h.World, wire.AmendRun, func(wire.Amendment) (wire.Amended, error) {
		return wire.Amended{Terms: terms(t, "type: task\ncommands: [train]\nmax_duration: 1h", 1, 1), Priority: wire.Priority{Value: 7, Version: 1}}, nil
	})
	require.Equal(t, api.ReasonMaxDuration, h.run().Reason)
	require.Equal(t, 7, h.demands[0].Request.Priority)
}

func TestOnFailureDecidesWhatAFailedHookCosts(t *testing.T) {
	for name, c := range map[string]struct {
		point  wire.HookPoint
		answer func() (string, error)
		want   string
	}{
		"admit fails":          {wire.Admit, fails(errBroken), "The admit hook h failed: the ledger is down"},
		"admit misspells":      {wire.Admit, returns(`{"refused": "no"}`), `unknown field "refused"`},
		"admit spoils":         {wire.Admit, returns(`{"amend": {"nodes": -1}}`), "made the configuration invalid: too few nodes"},
		"before_start fails":   {wire.BeforeStart, fails(errBroken), "The before_start hook h failed: the ledger is down"},
		"a bad variable":       {wire.BeforeStart, returns(`{"env": {"A=B": ""}}`), `"A=B" is not a variable's name`},
		"too much env":         {wire.BeforeStart, returns(`{"env": {"A": "` + strings.Repeat("x", 1<<15) + `"}}`), "its env has 32769 bytes"},
		"no worker ever comes": {wire.BeforeStart, fails(errNoWorker), "no worker on the task queue hooks answered within 1m"},
	} {
		for onFailure, want := range map[wire.OnFailure]api.Reason{wire.Block: api.ReasonHookFailed, wire.Ignore: api.ReasonAllJobsDone} {
			t.Run(name+"/"+string(onFailure), func(t *testing.T) {
				h := newHooked(t, "retry: always")
				h.hook(c.point, "h", onFailure, c.answer)
				virtual.Serve(h.World, wire.AmendRun, func(wire.Amendment) (wire.Amended, error) { return wire.Amended{Invalid: "too few nodes"}, nil })
				require.Equal(t, want, h.run().Reason)
				require.Contains(t, h.said(), c.want)
				require.Equal(t, onFailure == wire.Ignore, len(h.jobs) == 1)
			})
		}
	}
}

func TestAHookIsRetriedWithinItsTimeout(t *testing.T) {
	h := newHooked(t, "")
	h.hook(wire.Admit, "flaky", wire.Block, func() (string, error) {
		if len(h.calls) < 3 {
			return "", errors.New("not yet")
		}
		return `{}`, nil
	})
	require.Equal(t, api.ReasonAllJobsDone, h.run().Reason)
	h.requireTime(3*time.Second, h.jobs[0].began)
}

func TestBlocksAreGivenBackWhileABeforeStartHookHasNoWorker(t *testing.T) {
	h := newHooked(t, "")
	h.hook(wire.BeforeStart, "prepare", wire.Block, func() (string, error) {
		if h.Now() < 25*time.Second {
			return "", errNoWorker
		}
		return `{}`, nil
	})
	h.At(15*time.Second, func() {
		require.Nil(t, h.latest[0].Request)
		standing := h.reports[len(h.reports)-1].Standing
		require.Equal(t, api.WhyHook, standing.WaitingOn)
		require.Contains(t, standing.Message, "needs a worker on the task queue hooks")
	})
	require.Equal(t, api.ReasonAllJobsDone, h.run().Reason)
	require.Equal(t, 1, h.jobs[0].Attempt)
	require.True(t, slices.ContainsFunc(h.demands, func(d timedDemand) bool { return d.Request != nil && d.Request.Wait }),
		"a run that gave up its turn must be allowed to wait for the next")
}

func TestAStopDoesNotWaitForAHook(t *testing.T) {
	for _, point := range []wire.HookPoint{wire.Admit, wire.BeforeStart} {
		h := newHooked(t, "")
		h.list(point, "hung", wire.Block)
		virtual.ServeSlowly(h.World, hookActivity("hung"), func(json.RawMessage, func(json.RawMessage)) {})
		h.At(time.Second, func() { virtual.Signal(h.World, wire.Stop, wire.StopRun{Reason: api.ReasonStoppedByUser}) })
		require.Equal(t, api.ReasonStoppedByUser, h.run().Reason)
		h.requireTime(time.Second, h.Now())
		require.Empty(t, h.jobs)
	}
}

func TestAnAdmissionSurvivesContinueAsNew(t *testing.T) {
	h := newHooked(t, "")
	h.hook(wire.Admit, "first", wire.Block, returns(`{}`))
	h.list(wire.Admit, "slow", wire.Block)
	virtual.ServeSlowly(h.World, hookActivity("slow"), func(_ json.RawMessage, reply func(json.RawMessage)) {
		h.After(10*time.Second, func() { reply(json.RawMessage(`{"refuse": "no"}`)) })
	})
	h.At(time.Second, func() {
		h.SuggestContinueAsNew()
		virtual.Signal(h.World, wire.RetryNow, wire.None{})
	})
	require.Equal(t, api.ReasonRefusedByHook, h.run().Reason)
	require.Equal(t, 2, h.Executions)
	require.Equal(t, []string{"first"}, h.calls)
}

func TestAFailedAfterFinishHookLeavesTheRunAsItEnded(t *testing.T) {
	for _, onFailure := range []wire.OnFailure{wire.Block, wire.Ignore} {
		h := newHooked(t, "")
		h.hook(wire.AfterFinish, "broken", onFailure, fails(errBroken))
		h.hook(wire.AfterFinish, "next", wire.Block, returns(`null`))
		env := virtual.Run(h.World, wire.RunWorkflow, run.Workflow, h.in)

		require.Equal(t, onFailure == wire.Block, env.GetWorkflowError() != nil)
		require.Equal(t, api.RunDone, h.reports[len(h.reports)-1].Standing.Status)
		require.Equal(t, []string{"broken", "next"}, h.calls)
		require.Equal(t, []string{"The after_finish hook broken failed: the ledger is down"}, h.late)
	}
}
