package app

import (
	"cmp"
	"context"
	"fmt"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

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
