package console

import (
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
)

// bulkVerb is how the page words an action.
type bulkVerb struct {
	Action      api.BulkAction
	Label, Done string
	// AppliesTo names the runs that it can change.
	AppliesTo string
}

var bulkVerbs = []bulkVerb{
	{api.BulkStop, "Stop", "Asked to stop", "active"},
	{api.BulkHold, "Hold", "Held", "waiting"},
	{api.BulkRelease, "Release", "Released", "held"},
	{api.BulkPriority, "Reprioritise", "Reprioritised", "active"},
	{api.BulkDelete, "Delete", "Deleted", "finished"},
}

// bulkPage lists what an action would change, and asks.
type bulkPage struct {
	*frame
	bulkVerb
	Tabs []tab
	// Filters are those of the list of runs, and ListLink leads back to it.
	Filters  []string
	ListLink string
	// AsOf keeps the form from changing runs that its user has not seen.
	AsOf int64
	// Runs are the first of those that would change, which Count counts. Refused counts the others' runs.
	Runs           []api.BulkOutcome
	Count, Refused int
	// Changed is set once the action has been done.
	Changed *int
}

func chosenVerb(v *visit) bulkVerb {
	return bulkVerbs[max(0, slices.IndexFunc(bulkVerbs, func(verb bulkVerb) bool { return string(verb.Action) == v.Query.Get("action") }))]
}

func showBulk(v *visit) error {
	page := bulkPage{frame: v.page("Change runs", "/", "slow", "1"), bulkVerb: chosenVerb(v), ListLink: v.Link("/", runFilters(v)...), AsOf: time.Now().UnixMicro()}
	for pair := range slices.Chunk(runFilters(v), 2) {
		if pair[0] == "sweep" { // which is usually an ID
			sweep, err := v.project.FindRun(v.ctx, pair[1])
			if err != nil {
				return err
			}
			pair[1] = sweep.Name
		}
		page.Filters = append(page.Filters, pair[0]+": "+pair[1])
	}
	if changed, err := strconv.Atoi(v.Query.Get("changed")); err == nil {
		page.Changed = &changed
		return render(v.c, "bulk", page)
	}
	for _, verb := range bulkVerbs {
		page.Tabs = append(page.Tabs, v.tab(verb.Label, "action", string(verb.Action), string(page.Action)))
	}
	trial := app.Bulk{Action: page.Action, Select: runQuery(v), DryRun: true}
	if trial.Action == api.BulkPriority {
		trial.Priority = new(0)
	}
	outcomes, err := v.project.Bulk(v.ctx, trial)
	if err != nil {
		return err
	}
	allowed := withoutErrors(outcomes)
	page.Runs, page.Count, page.Refused = allowed[:min(len(allowed), pageLength)], len(allowed), len(outcomes)-len(allowed)
	return render(v.c, "bulk", page)
}

func withoutErrors(outcomes []api.BulkOutcome) []api.BulkOutcome {
	return slices.DeleteFunc(slices.Clone(outcomes), func(o api.BulkOutcome) bool { return o.Error != "" })
}

// ActionLink is where the form is posted.
func (p bulkPage) ActionLink() string { return address(p.path+"/change", p.Query) }

func changeRuns(v *visit) error {
	asOf, err := number("as_of", v.Posted.Get("as_of"))
	if err != nil {
		return err
	}
	var failure atomic.Pointer[string]
	var failed atomic.Int64
	bulk := app.Bulk{Action: chosenVerb(v).Action, Select: runQuery(v), AsOf: time.UnixMicro(int64(asOf)), Explain: func(err error) string {
		cause := v.explain(err)
		failure.Store(&cause)
		failed.Add(1)
		return cause
	}}
	if bulk.Action == api.BulkPriority {
		priority, err := postedPriority(v)
		if err != nil {
			return err
		}
		bulk.Priority = &priority
	}
	outcomes, err := v.project.Bulk(v.ctx, bulk)
	if err != nil {
		return err
	}
	changed := len(withoutErrors(outcomes))
	if v.ctx.Err() != nil {
		failure.Store(new("time ran out"))
	}
	if cause := failure.Load(); cause != nil {
		return refusal.New(refusal.Conflict, "%d of %d runs were changed: %s", changed, changed+int(failed.Load()), *cause)
	}
	v.Query.Set("changed", strconv.Itoa(changed))
	return nil
}
