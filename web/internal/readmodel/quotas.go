package readmodel

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// Lends reports whether a project's pool, or a fleet that it may use, has a quota that lends.
func Lends(ctx context.Context, s *store.Store, project string) (bool, error) {
	rules, err := s.ProjectRules(ctx, project)
	if err != nil || slices.ContainsFunc(rules.PoolConfig.V.Projects, func(p spec.PoolProject) bool { return p.GPUs != nil }) {
		return err == nil, err
	}
	own, err := s.Fleets(ctx, project)
	if err != nil {
		return false, err
	}
	shared, err := s.SharedFleets(ctx, project)
	for _, row := range slices.Concat(own, shared) {
		var config spec.Fleet
		if err := json.Unmarshal([]byte(row.Config), &config); err != nil || config.Borrowing && row.DeletedAt == 0 {
			return err == nil, err
		}
	}
	return false, err
}
