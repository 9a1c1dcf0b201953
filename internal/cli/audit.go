package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) auditCommand() *cobra.Command {
	filter := client.AuditFilter{Limit: 100}
	cmd := view(a, "audit", "List who did what, newest first",
		func(ctx context.Context, c *client.Client, _ []string) (api.Page[api.AuditEntry], error) {
			return c.Audit(ctx, filter)
		},
		func(p *page, entries api.Page[api.AuditEntry]) {
			t := newTable("TIME", "USER", "PROJECT", "ACTION", "TARGET", "DETAIL")
			for _, e := range entries.Items {
				t.add(clock(e.Time), e.User, onlyIf(filter.Server, e.Project), string(e.Action), e.Target, e.Detail)
			}
			if p.tableOr(t, "Nothing is recorded."); entries.NextCursor != "" {
				p.notef("Shown the newest %d; -n 0 shows all.", len(entries.Items))
			}
		})
	cmd.Flags().BoolVar(&filter.Server, "server", false, "cover the whole server, and not only the project")
	cmd.Flags().StringVar(&filter.User, "user", "", "only what the user with this `NAME` did")
	countFlag(cmd, &filter.Limit, 0, "last", "n", "show the newest N; 0 is all")
	return cmd
}
