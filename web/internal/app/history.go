package app

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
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

// Cost reports what was spent, by default by run for the last 30 days.
func (p *Project) Cost(ctx context.Context, by api.CostGroup, period Period) (api.Cost, error) {
	by = cmp.Or(by, api.CostByRun)
	if by != api.CostByRun && by != api.CostByUser && by != api.CostByFleet {
		return api.Cost{}, refusal.New(refusal.Invalid, "costs are grouped by run, user or fleet, not by %.64q", by)
	}
	period, err := period.settle(30 * 24 * time.Hour)
	if err != nil {
		return api.Cost{}, err
	}
	return readmodel.Cost(ctx, p.store, p.name, by, period.From, period.To)
}

// WriteCostCSV writes a report as a spreadsheet in which no name is a formula.
func WriteCostCSV(w io.Writer, cost api.Cost) error { return readmodel.WriteCostCSV(w, cost) }

// AuditQuery selects entries of the audit trail.
type AuditQuery struct {
	// User keeps only what that user did.
	User string
	Paging
}

// Audit lists who did what in the project, newest first.
func (p *Project) Audit(ctx context.Context, query AuditQuery) (api.Page[api.AuditEntry], error) {
	if err := p.Need(api.RoleAdmin, "read the audit trail"); err != nil {
		return api.Page[api.AuditEntry]{}, err
	}
	return auditPage(ctx, p.store, p.name, query)
}

// Audit lists who did what on the whole server, newest first.
func (c *Caller) Audit(ctx context.Context, query AuditQuery) (api.Page[api.AuditEntry], error) {
	if err := c.NeedAdmin("read the server's audit trail"); err != nil {
		return api.Page[api.AuditEntry]{}, err
	}
	return auditPage(ctx, c.app.Store, "", query)
}

const auditCursor = "%d.%d"

func auditPage(ctx context.Context, s *store.Store, project string, query AuditQuery) (page api.Page[api.AuditEntry], err error) {
	filter := store.AuditFilter{Project: project, User: query.User}
	if query.Cursor != "" {
		if _, err := fmt.Sscanf(query.Cursor, auditCursor, &filter.Before.Entry, &filter.Before.Run); err != nil {
			return page, query.badCursor()
		}
	}
	filter.Limit, err = pageSize(query.Limit)
	if err := cmp.Or(err, checkText(query.User)); err != nil {
		return page, err
	}
	rows, next, err := s.AuditTrail(ctx, filter)
	if next != nil {
		page.NextCursor = fmt.Sprintf(auditCursor, next.Entry, next.Run)
	}
	page.Items = convert(rows, func(row store.AuditEntry) api.AuditEntry {
		return api.AuditEntry{Time: row.HappenedAt.Time(), User: row.User, Project: row.Project, Action: row.Action, Target: row.Target, Detail: row.Detail}
	})
	return page, err
}
