package readmodel

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

func TestDurationIsTheTimeInWhichAnyJobRan(t *testing.T) {
	const now = 60
	second := func(n int) store.Micros { return store.At(midnight.Add(time.Duration(n) * time.Second)) }
	rapid.Check(t, func(t *rapid.T) {
		var jobs []store.JobTime
		busy := map[int]bool{}
		for range rapid.IntRange(0, 6).Draw(t, "jobs") {
			start := rapid.IntRange(0, 40).Draw(t, "start")
			job, end := store.JobTime{StartedAt: second(start)}, now
			if rapid.IntRange(0, 4).Draw(t, "ended") > 0 {
				end = start + rapid.IntRange(0, 15).Draw(t, "length")
				job.FinishedAt = second(end)
			}
			for at := start; at < end; at++ {
				busy[at] = true
			}
			jobs = append(jobs, job)
		}
		slices.SortStableFunc(jobs, func(a, b store.JobTime) int { return cmp.Compare(a.StartedAt, b.StartedAt) })
		d := durationsOf(jobs)[""]
		run := api.Run{RanSeconds: d.ran.Seconds(), RunningSince: d.runningSince.Time()}
		require.Equal(t, time.Duration(len(busy))*time.Second, run.Duration(second(now).Time()))
	})
}
