package brokerage

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/wire"
)

const (
	// gatherFor is how long questions gather before one query of their broker answers them all.
	gatherFor = 100 * time.Millisecond
	// queryDeadline is how long a retry waits for a busy broker. After that it stays where it is.
	queryDeadline = 3 * time.Second
)

// Mover serves ShouldMove.
type Mover struct {
	*plant.Plant
	queries singleflight.Group
}

// ShouldMove reports whether a lease's request would start elsewhere at once, or its own blocks have been set aside.
func (m *Mover) ShouldMove(ctx context.Context, question wire.MoveQuestion) (bool, error) {
	shared, err, _ := m.queries.Do(question.Project, func() (any, error) {
		time.Sleep(gatherFor)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryDeadline)
		defer cancel()
		return m.Workflows.Snapshot(ctx, question.Project)
	})
	if err != nil {
		slog.Warn("a retry keeps its blocks, since its broker did not say whether there are others", "project", question.Project, "error", err)
		return false, nil
	}
	return shouldMove(shared.(*state.State).Clone(), question, time.Now()), nil
}

func shouldMove(s *state.State, question wire.MoveQuestion, now time.Time) bool {
	lease, held := s.Lease(question.Lease)
	if !held {
		return false
	}
	for _, node := range lease.Nodes {
		if host, _ := s.Host(node.Host); host.Status == placement.Unhealthy || slices.ContainsFunc(node.Blocks, host.Health.IsBad) {
			return true
		}
	}
	s.RemoveLease(lease.ID, now)
	request := lease.Request
	request.Shape = request.Shape.Avoiding(question.From)
	nodes := explain.Preview(s, request, []placement.Quote{}, now).Nodes
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n placement.Node) bool { return n.Host == question.From })
}
