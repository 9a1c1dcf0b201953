package control

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
)

// Queue returns a page of a project's queue in the order in which it is served, and the hosts held for those in it.
// In a pool it has the other projects' runs too, each only as a run of its project.
func (s *Service) Queue(ctx context.Context, project string, offset, limit int) (api.Queue, error) {
	state, err := s.snapshot(ctx, project, time.Now())
	if err != nil {
		return api.Queue{}, err
	}
	waiters, holds := explain.List(state, time.Now())
	sharing := state.Sharing()
	queue := api.Queue{Total: len(waiters), FairShare: sharing.Fair(), Pool: sharing.Pool, Items: []api.QueueEntry{}, Holds: []api.Hold{}}
	offset = min(max(offset, 0), len(waiters))
	waiters = waiters[offset:min(offset+max(limit, 0), len(waiters))]

	var keys []placement.Key
	for _, waiter := range waiters {
		keys = append(keys, waiter.Request.Key)
	}
	for _, hold := range holds {
		keys = append(keys, hold.For)
	}
	names, err := s.runNames(ctx, project, keys)
	used := planner.RecentUse(state, time.Now())
	for i, waiter := range waiters {
		request := waiter.Request
		entry := api.QueueEntry{Position: offset + i + 1, Name: names[request.Key.Run], Priority: request.Priority, SubmittedAt: request.Submitted}
		if request.Project == project {
			entry.RunID, entry.Replica, entry.User, entry.Points = request.Key.Run, request.Key.Replica, request.User, request.NewPoints()
			entry.Code, entry.Message = unlessOffersUnknown(waiter.Code, waiter.Message, s.Market.LastGap(project, request.Shape.InProject(project)))
			entry.RecentGPUHours = used[request.Owner()] / time.Hour.Seconds()
		}
		queue.Items = append(queue.Items, entry)
	}
	for _, hold := range holds {
		shown := api.Hold{Fleet: strings.TrimPrefix(hold.Fleet, project+"/"), Run: names[hold.For.Run]}
		if request, _ := state.Request(hold.For); request.Project == project {
			shown.RunID = hold.For.Run
		}
		for i := 0; sharing.Lets(project, hold.Fleet) && i < len(hold.Hosts); i++ {
			host, _ := state.Host(hold.Hosts[i])
			shown.Instance = cmp.Or(host.Name, hold.Hosts[i])
			queue.Holds = append(queue.Holds, shown)
		}
	}
	return queue, err
}
