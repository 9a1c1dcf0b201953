package run

import (
	"slices"
	"strconv"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// collection is the saving of an ended attempt's files.
type collection struct {
	Attempt int `json:"attempt"`

	abandon workflow.CancelFunc
	// aborted is what its activity was told.
	aborted bool
}

// finishAttempt follows the end of an attempt's last job. The replica keeps its blocks for as long as
// the next job on them could overwrite files that are not yet saved.
func (r *run) finishAttempt(rep *replica) {
	a := rep.Attempt
	if !a.Over && slices.ContainsFunc(a.Jobs, func(j *job) bool { return j.Outcome.Uncollected }) {
		r.Collections = append(r.Collections, &collection{Attempt: rep.Attempts})
	}
	a.Over = true
	if a.Cause != "" && a.Cause != succeeded && !rep.Terms.Service && a.allSucceeded() && r.changed("succeeded-first") {
		a.Cause = succeeded // before the stop reached any of them
	}
	if r.collecting() && slices.ContainsFunc(a.Jobs, func(j *job) bool { return j.Outcome.HoldsBlocks }) {
		a.blame(succeeded, "") // unless it has a cause
		rep.Note = note{api.WhyCollecting, "Its files are being saved, and it keeps its blocks until then"}
		return
	}
	rep.Note = note{}
	r.conclude(rep)
}

// collect starts the activities of the collections that are under way.
func (r *run) collect() {
	aborted := r.Stop != nil && r.Stop.Reason == api.ReasonAbortedByUser
	for _, c := range r.Collections {
		if c.aborted != aborted {
			c.detach()
		}
		if c.abandon != nil {
			continue
		}
		order := wire.CollectOrder{RunID: r.in.ID, Attempt: c.Attempt, Last: !r.triesAgain(), Aborted: aborted}
		c.aborted = aborted
		c.abandon = call.Start(r.Loop, call.Long("the files of attempt "+strconv.Itoa(c.Attempt)), wire.CollectFiles, order, func(_ wire.None, err error) {
			if err != nil {
				r.failure = err
			}
			r.Collections = slices.DeleteFunc(r.Collections, func(other *collection) bool { return other == c })
		})
	}
}

// collecting reports whether files are still being saved. No attempt starts meanwhile, and the run does not end.
func (r *run) collecting() bool { return len(r.Collections) > 0 }

// reattachCollections abandons their activities, so that collect starts them afresh.
func (r *run) reattachCollections() {
	for _, c := range r.Collections {
		c.detach()
	}
}

func (c *collection) detach() {
	if c.abandon != nil {
		c.abandon()
	}
	c.abandon = nil
}
