package app

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// changesAtOnce overlaps the waits for Temporal, and leaves the database to others too.
const changesAtOnce = 8

// Bulk is one change to many runs.
type Bulk struct {
	Action api.BulkAction
	// Select must narrow the project's runs in some way. Its Paging does not count.
	Select RunQuery
	// AsOf, unless it is zero, spares the runs that were submitted later.
	AsOf     time.Time
	Priority *int
	DryRun   bool
	// Explain words, for the caller, the failure of each run that was theirs to change.
	Explain func(error) string
}

// bulkRule is how an action treats one run.
type bulkRule struct {
	statuses []api.RunStatus
	// applies narrows those statuses, unless it is nil.
	applies func(store.Run) bool
	change  func(runID string) error
}

func errorOf(_ api.Run, err error) error { return err }

// Waits reports whether an active run may have something yet to start, and so can be held.
func Waits(status api.RunStatus, sweep bool) bool {
	return status == api.RunSubmitted || status == api.RunPending || sweep && status == api.RunRunning
}

func waits(run store.Run) bool { return Waits(run.Status, run.Points > 0) }

func (p *Project) bulkRule(ctx context.Context, b Bulk) (bulkRule, error) {
	if (b.Action == api.BulkPriority) != (b.Priority != nil) {
		return bulkRule{}, refusal.New(refusal.Invalid, "give a priority with the action priority, and with no other")
	}
	switch b.Action {
	case api.BulkStop, api.BulkAbort:
		return bulkRule{activeStatuses, nil, func(id string) error { return p.Stop(ctx, id, b.Action == api.BulkAbort) }}, nil
	case api.BulkDelete:
		return bulkRule{finishedStatuses, nil, func(id string) error { return p.DeleteRun(ctx, id) }}, nil
	case api.BulkPriority:
		return bulkRule{activeStatuses, nil, func(id string) error { return errorOf(p.SetPriority(ctx, id, *b.Priority)) }}, checkRange("priority", *b.Priority, 0, 100)
	case api.BulkHold:
		return bulkRule{activeStatuses, func(run store.Run) bool { return waits(run) && !run.Held }, func(id string) error { return errorOf(p.SetHeld(ctx, id, true)) }}, nil
	case api.BulkRelease:
		return bulkRule{activeStatuses, func(run store.Run) bool { return run.Held }, func(id string) error { return errorOf(p.SetHeld(ctx, id, false)) }}, nil
	}
	return bulkRule{}, refusal.New(refusal.Invalid, "%.64q is not an action: use stop, abort, delete, priority, hold or release", b.Action)
}

// Bulk changes the selected runs to which the action applies, each as a request of its own would, and lists them.
// One that is not the caller's to change is listed with its error, and does not keep the others from changing.
func (p *Project) Bulk(ctx context.Context, b Bulk) ([]api.BulkOutcome, error) {
	rule, badAction := p.bulkRule(ctx, b)
	if err := cmp.Or(p.Need(api.RoleUser, "change runs"), badAction); err != nil {
		return nil, err
	}
	waiting, sweeps, others, err := p.choose(ctx, b, rule)
	if err != nil {
		return nil, err
	}
	if !b.DryRun {
		// Waiting runs go first, or they would start on the blocks of those that are stopped. A running sweep both waits and has blocks.
		// Among them the newest are stopped first, before what they depend on. The oldest are released first, or they would be overtaken.
		if b.Action == api.BulkRelease {
			slices.Reverse(waiting)
		}
		for _, outcomes := range [][]api.BulkOutcome{waiting, sweeps, others} {
			changeEach(ctx, outcomes, rule, b.Explain)
		}
	}
	return append([]api.BulkOutcome{}, slices.Concat(waiting, sweeps, others)...), nil
}

// choose lists the runs of a Bulk, newest first.
func (p *Project) choose(ctx context.Context, b Bulk, rule bulkRule) (waiting, sweeps, others []api.BulkOutcome, err error) {
	b.Select.Paging = Paging{Limit: MaxLimit}
	filter, err := p.filter(ctx, b.Select)
	if err != nil {
		return nil, nil, nil, err
	}
	if len(filter.Statuses)+len(filter.Tags) == 0 && filter.User+filter.NamePart+filter.Glob+filter.SweepID == "" {
		return nil, nil, nil, refusal.New(refusal.Invalid, "the selector is empty: give a user, a tag, a status, a name or a sweep, or the name * for every run")
	}
	asked := filter.Statuses
	filter.Statuses = slices.DeleteFunc(slices.Clone(rule.statuses), func(s api.RunStatus) bool { return len(asked) > 0 && !slices.Contains(asked, s) })
	for more := len(filter.Statuses) > 0; more; {
		rows, err := p.store.ListRuns(ctx, filter)
		if err != nil {
			return nil, nil, nil, err
		}
		for _, row := range rows {
			filter.Before = row.Number
			if rule.applies != nil && !rule.applies(row) || !b.AsOf.IsZero() && row.SubmittedAt > store.At(b.AsOf) {
				continue
			}
			outcome := api.BulkOutcome{RunID: row.ID, Name: row.Name}
			if err := p.needToChange(row); err != nil {
				outcome.Error = err.Error()
			}
			switch {
			case !waits(row):
				others = append(others, outcome)
			case row.Status == api.RunRunning && b.Action != api.BulkRelease:
				sweeps = append(sweeps, outcome)
			default:
				waiting = append(waiting, outcome)
			}
		}
		more = len(rows) == filter.Limit
	}
	return waiting, sweeps, others, nil
}

var errTooLate = refusal.New(refusal.Conflict, "the request ended before this run's turn: repeat it")

func changeEach(ctx context.Context, outcomes []api.BulkOutcome, rule bulkRule, explain func(error) string) {
	var group errgroup.Group
	group.SetLimit(changesAtOnce)
	for i := range outcomes {
		switch outcome := &outcomes[i]; {
		case outcome.Error != "":
		case ctx.Err() != nil:
			outcome.Error = explain(errTooLate)
		default:
			group.Go(func() error {
				if err := rule.change(outcome.RunID); err != nil {
					outcome.Error = explain(err)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // each failure is in its outcome
}
