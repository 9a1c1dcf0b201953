package console

import (
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/web/internal/app"
)

type auditPage struct {
	*frame
	Entries []api.AuditEntry
	// Everything is set for the whole server's trail.
	Everything bool
	Tabs       []tab
	Pager      pager
}

func showAudit(v *visit) error {
	scope := v.Query.Get("scope")
	page := auditPage{Everything: scope == "server", Tabs: []tab{v.tab("This project", "scope", "", scope), v.tab("Whole server", "scope", "server", scope)}}
	read := v.project.Audit
	if page.Everything {
		read = v.caller.Audit
	}
	entries, err := read(v.ctx, app.AuditQuery{Paging: app.Paging{Limit: pageLength, Cursor: v.Query.Get("cursor")}})
	if err != nil {
		return err
	}
	page.frame, page.Entries, page.Pager = v.page("Audit trail", "/audit"), entries.Items, v.pager(entries.NextCursor)
	return render(v.c, "audit", page)
}
