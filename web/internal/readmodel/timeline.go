package readmodel

import (
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

// maxSpans bounds a timeline at more than a screen can show.
const maxSpans = 5000

// Timeline returns a lane for each instance that existed between two times, with its spans in order of start.
func Timeline(ctx context.Context, s *store.Store, project, fleet string, from, to time.Time) (api.Timeline, error) {
	windows, err := windowsOf(ctx, s, project, fleet)
	timeline := api.Timeline{From: store.At(from).Time(), To: store.At(to).Time(), Lanes: []api.Lane{}}
	for i := 0; err == nil && i < len(windows); i++ {
		windows[i].From, windows[i].To = store.At(from), store.At(to)
		err = addLanes(ctx, s, &timeline, project, windows[i])
	}
	return timeline, err
}

func addLanes(ctx context.Context, s *store.Store, timeline *api.Timeline, viewer string, window store.Window) error {
	holdings, err := s.ListHoldings(ctx, window, maxSpans+1)
	if err != nil {
		return err
	}
	instances, err := s.ListInstances(ctx, window)
	if err != nil {
		return err
	}
	downtimes, err := s.ListDowntimes(ctx, window, maxSpans+1)
	if err != nil {
		return err
	}
	held, down := byInstance(holdings[:min(len(holdings), maxSpans)]), map[string][]store.Downtime{}
	for _, downtime := range downtimes[:min(len(downtimes), maxSpans)] {
		if window.Project != viewer && downtime.Kind != api.DowntimeDrained {
			downtime.Message = "" // it may quote a login, or what the health_check printed
		}
		down[downtime.InstanceID] = append(down[downtime.InstanceID], downtime)
	}
	for _, instance := range instances {
		if lane := laneOf(instance.SeenBy(viewer), holdingsFor(viewer, held[instance.ID]), down[instance.ID]); lane.Blocks > 0 {
			timeline.Lanes = append(timeline.Lanes, lane)
		}
	}
	timeline.Truncated = timeline.Truncated || max(len(holdings), len(downtimes)) > maxSpans
	return nil
}

func laneOf(instance store.Instance, holdings []store.Holding, downtimes []store.Downtime) api.Lane {
	lane := api.Lane{Fleet: instance.Fleet, Instance: instance.Name, Blocks: instance.Blocks}
	lane.Spans = convert(holdings, func(row store.Holding) api.Span {
		for _, number := range row.Blocks.V {
			lane.Blocks = max(lane.Blocks, number+1)
		}
		return api.Span{
			RunID: row.RunID, Run: row.Run, User: row.User, Status: row.Status, Blocks: append([]int{}, row.Blocks.V...),
			Start: row.CreatedAt.Time(), End: row.FinishedAt.Time(),
		}
	})
	slices.SortStableFunc(lane.Spans, func(a, b api.Span) int { return a.Start.Compare(b.Start) })
	lane.Downtimes = convert(downtimes, func(row store.Downtime) api.Downtime {
		return api.Downtime{Kind: row.Kind, Message: row.Message, Blocks: row.Blocks.V, Start: row.StartedAt.Time(), End: row.EndedAt.Time()}
	})
	slices.SortStableFunc(lane.Downtimes, func(a, b api.Downtime) int { return a.Start.Compare(b.Start) })
	return lane
}
