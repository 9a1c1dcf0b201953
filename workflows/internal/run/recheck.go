package run

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// recheckEvery bounds the wait of a run whose Recheck was never sent, because the sender's workflow was terminated just then.
const recheckEvery = time.Hour

// lookout follows other runs through an activity that reads SQL. It is not carried, so each execution begins with a look.
type lookout struct {
	// current means that no Recheck has come since the last look began, and until is when the next is due even so.
	current bool
	until   time.Time
	abandon workflow.CancelFunc
}

func (l *lookout) reset() {
	if l.abandon != nil {
		l.abandon()
	}
	*l = lookout{}
}

// look starts an activity if another look is due and none is under way.
func look[In, Out any](r *run, summary string, name wire.Activity[In, Out], in In, handle func(Out)) {
	l := &r.lookout
	if l.abandon != nil || l.current && !r.due(l.until) {
		return
	}
	l.current, l.until = true, time.Time{}
	l.abandon = call.Start(r.Loop, call.Brief(summary), name, in, func(out Out, err error) {
		l.abandon, l.until = nil, r.Now().Add(recheckEvery)
		if err != nil {
			r.failure = err
			return
		}
		handle(out)
	})
}
