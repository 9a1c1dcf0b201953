package reconcile

import (
	"context"
	"errors"

	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
)

// SettleBrokers follows a change of a policy, a pool or what is spent. It lets go the projects that are free to leave their
// pools, and has every stale broker recover from SQL. It returns, by project, the runs that keep the others from leaving.
func SettleBrokers(ctx context.Context, p *plant.Plant) (awaited map[string][]store.Crossing, err error) {
	projects, err := p.Store.AllProjectRules(ctx)
	awaited = map[string][]store.Crossing{}
	for _, project := range projects {
		if project.Pool == "" || project.InPool() != nil {
			continue
		}
		crossings, failed := p.Store.LetLeave(ctx, project.Name)
		if err = errors.Join(err, failed); len(crossings) > 0 {
			awaited[project.Name] = crossings
		}
	}
	stale, failed := p.Store.StaleBrokers(ctx)
	for _, broker := range stale {
		err = errors.Join(err, p.Workflows.Reload(ctx, broker))
	}
	return awaited, errors.Join(err, failed)
}
