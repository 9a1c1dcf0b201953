package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

const (
	// historyLimit is the number of events after which a run continues as new. Each job adds eventsPerJob
	// to it, because a new execution begins by starting every job's watch again.
	historyLimit = 1000
	eventsPerJob = 3

	// Past heavyHistory bytes, a full history waits for the hooks in flight: it is their calls that fill it,
	// so an execution that repeated them might never get further. It waits until one of the two limits at most.
	heavyHistory     = 2 << 20
	maxHistoryBytes  = 32 << 20
	maxHistoryEvents = 9000

	// carriedText is how many bytes of messages of one kind all replicas together carry into the next execution.
	carriedText = 200_000
)

func (r *run) full() bool {
	return r.Full(historyLimit) && (r.Full(historyLimit+eventsPerJob*r.jobs()) || !r.bounded())
}

// heavy reports whether further hooks are left to the next execution.
func (r *run) heavy() bool {
	return workflow.GetInfo(r.Ctx).GetCurrentHistorySize() > heavyHistory && r.full() && r.bounded()
}

func (r *run) shouldContinueAsNew() bool {
	if r.hookBytesInFlight > 0 && r.heavy() {
		info := workflow.GetInfo(r.Ctx)
		return info.GetCurrentHistorySize() > maxHistoryBytes || info.GetCurrentHistoryLength() > maxHistoryEvents
	}
	return r.renew || r.full()
}

func (r *run) continueAsNew() error {
	r.shortenMessages()
	next := r.in
	var err error
	if next.Carried, err = call.Pack(r.state); err != nil {
		return err
	}
	ctx := workflow.WithWorkflowTaskTimeout(r.Ctx, wire.RunTaskTimeout(r.jobs()))
	return workflow.NewContinueAsNewError(ctx, wire.RunWorkflow, next)
}

// shortenMessages bounds the carried text, much of which comes from hosts and hooks. A job's row keeps its whole message.
func (r *run) shortenMessages() {
	limit := carriedText / max(len(r.Replicas), 1)
	for _, rep := range r.Replicas {
		rep.Note.Message, rep.Evicted = truncate(rep.Note.Message, limit), truncate(rep.Evicted, limit)
		if rep.Attempt != nil {
			rep.Attempt.Message = truncate(rep.Attempt.Message, limit)
		}
		if rep.Halt != nil {
			rep.Halt = &wire.RunResult{Reason: rep.Halt.Reason, Message: truncate(rep.Halt.Message, limit)}
		}
	}
	for i, event := range r.Unsent.Events {
		r.Unsent.Events[i] = truncate(event, max(carriedText/len(r.Unsent.Events), 100))
	}
}
