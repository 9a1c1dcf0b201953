package reconcile

import (
	"context"
	"fmt"
	"log/slog"
)

// ReplaceFirstReleaseBrokers must come before the process's worker polls. Such a broker's history holds no decisions, so
// only the planner that made them could replay it. Its successor recovers from SQL instead.
func (r *Reconciler) ReplaceFirstReleaseBrokers(ctx context.Context) error {
	return r.eachProject(ctx, func(ctx context.Context, project string) error {
		execution, err := r.Workflows.FirstReleaseBroker(ctx, project)
		if execution != "" {
			slog.Info("replacing a broker of the first release; its queue and leases carry over", "project", project)
			err = r.Workflows.ReplaceBroker(ctx, project, execution, "Berth was upgraded")
		}
		if err != nil {
			return fmt.Errorf("upgrade the broker of project %s: %w", project, err)
		}
		return nil
	})
}
