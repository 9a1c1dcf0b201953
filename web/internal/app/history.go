package app

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/readmodel"
)

// Period is a stretch of the past. A zero To is now, and a zero From is the report's usual length before To.
type Period struct{ From, To time.Time }

func (p Period) settle(usual time.Duration) (Period, error) {
	if now := time.Now(); p.To.IsZero() || p.To.After(now) {
		p.To = now
	}
	if p.From.IsZero() {
		p.From = p.To.Add(-usual)
	}
	// The store has no times before 1970, and reads 1970 itself as "not yet".
	if earliest := time.Unix(1, 0); p.From.Before(earliest) {
		p.From = earliest
	}
	if !p.From.Before(p.To) {
		return p, refusal.New(refusal.Invalid, "the period is empty: from must be in the past, and before to")
	}
	return p, nil
}

// Timeline shows which run held which blocks, by default in every fleet for the last 24 hours.
func (p *Project) Timeline(ctx context.Context, fleet string, period Period) (api.Timeline, error) {
	period, err := period.settle(24 * time.Hour)
	if err := cmp.Or(err, checkText(fleet)); err != nil {
		return api.Timeline{}, err
	}
	return readmodel.Timeline(ctx, p.store, p.name, fleet, period.From, period.To)
}

// Cost reports what was spent, by default by run for the last 30 days. By project, it covers the whole server.
func (p *Project) Cost(ctx context.Context, by api.CostGroup, period Period) (api.Cost, error) {
	by = cmp.Or(by, api.CostByRun)
	if err := p.checkGroup(by); err != nil {
		return api.Cost{}, err
	}
	period, err := period.settle(30 * 24 * time.Hour)
	if err != nil {
		return api.Cost{}, err
	}
	return readmodel.Cost(ctx, p.store, p.name, by, period.From, period.To)
}

func (p *Project) checkGroup(by api.CostGroup) error {
	if key, isTag := by.Tag(); isTag {
		return tagName.check(key)
	}
	switch by {
	case api.CostByRun, api.CostByUser, api.CostByFleet:
		return nil
	case api.CostByProject:
		return p.caller.NeedAdmin("read the costs of all projects")
	}
	return refusal.New(refusal.Invalid, "costs are grouped by run, user, project, fleet or tag:KEY, not by %.64q", by)
}

// WriteCostCSV writes a report as a spreadsheet in which no name is a formula.
func WriteCostCSV(w io.Writer, cost api.Cost) error { return readmodel.WriteCostCSV(w, cost) }
