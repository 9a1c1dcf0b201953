package readmodel

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

// Traffic adds up what every web process has counted of a service since a time.
func Traffic(ctx context.Context, s *store.Store, runID string, since time.Time) (api.Traffic, error) {
	rows, err := s.TrafficSince(ctx, runID, since)
	traffic := api.Traffic{Total: figuresOf(rows), Minutes: []api.TrafficMinute{}}
	for len(rows) > 0 {
		same := 1
		for same < len(rows) && rows[same].BeganAt == rows[0].BeganAt {
			same++
		}
		traffic.Minutes = append(traffic.Minutes, api.TrafficMinute{Time: rows[0].BeganAt.Time(), Figures: figuresOf(rows[:same])})
		rows = rows[same:]
	}
	return traffic, err
}

func figuresOf(rows []store.TrafficMinute) (figures api.TrafficFigures) {
	latencies, timed := map[int64]int64{}, int64(0)
	for _, row := range rows {
		figures.Errors += row.Counts.V.Errors
		figures.Limited += row.Counts.V.Limited
		for bound, count := range row.Counts.V.Latencies {
			latencies[bound] += count
			timed += count
		}
	}
	figures.Requests = timed + figures.Limited
	figures.MedianSeconds, figures.P95Seconds = latencyOfRank(latencies, float64(timed)/2), latencyOfRank(latencies, float64(timed)*0.95)
	return figures
}

// latencyOfRank returns the upper bound, in seconds, of the bucket that has the request of that rank from the quickest.
func latencyOfRank(latencies map[int64]int64, rank float64) float64 {
	left := int64(math.Ceil(rank))
	for _, bound := range slices.Sorted(maps.Keys(latencies)) {
		if left -= latencies[bound]; left <= 0 {
			return float64(bound) / 1e6
		}
	}
	return 0
}
