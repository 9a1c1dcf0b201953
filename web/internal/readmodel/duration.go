package readmodel

import (
	"time"

	"github.com/berth-run/berth/internal/store"
)

// duration is the time in which at least one of a run's jobs ran. It does not depend on the present, so a reply's ETag does not either.
type duration struct {
	// ran is the time in stretches that have ended, and runningSince the start of one that has not.
	ran          time.Duration
	runningSince store.Micros
	// The last stretch, of jobs that overlap or touch, is from start to end.
	start, end store.Micros
}

// durationsOf takes jobs in order of start, and returns a duration for each run.
func durationsOf(jobs []store.JobTime) map[string]duration {
	runs := map[string]duration{}
	for _, job := range jobs {
		d := runs[job.RunID]
		if d.runningSince != 0 {
			continue
		}
		if job.StartedAt > d.end {
			d.start, d.end = job.StartedAt, job.StartedAt
		}
		if job.FinishedAt == 0 {
			d.ran, d.runningSince = d.ran-d.end.Time().Sub(d.start.Time()), d.start
		} else if job.FinishedAt > d.end {
			d.ran, d.end = d.ran+job.FinishedAt.Time().Sub(d.end.Time()), job.FinishedAt
		}
		runs[job.RunID] = d
	}
	return runs
}
