package store

import (
	"cmp"
	"time"
)

// longestStep is the most time that one row of busy_steps covers, and that one sample speaks for. Every time zone's midnight ends a step.
const longestStep = 15 * time.Minute

// stepEnd is the end of the step that has a sample. A young job's steps are short, so that a report soon shows it.
func stepEnd(started, sampled time.Time) time.Time {
	step := longestStep
	if age := sampled.Sub(started); age < time.Minute {
		step = 10 * time.Second
	} else if age < longestStep {
		step = time.Minute
	}
	return sampled.Truncate(step).Add(step)
}

// addBusy counts a new sample for the time since the one before, or since its job started.
func (t *tx) addBusy(sample UsageSample) error {
	var job struct {
		GPUs      int    `db:"gpus"`
		StartedAt Micros `db:"started_at"`
		Previous  Micros `db:"previous"`
	}
	err := t.get(&job, `SELECT gpus, started_at, (SELECT COALESCE(MAX(sampled_at), 0) FROM usage_samples WHERE job_id = jobs.id AND sampled_at <> ?) AS previous
		FROM jobs WHERE id = ?`, sample.SampledAt, sample.JobID)
	if err != nil {
		return err
	}
	now := sample.SampledAt.Time()
	seconds := min(now.Sub(cmp.Or(job.Previous, job.StartedAt, sample.SampledAt).Time()), longestStep).Seconds()
	measured, busy := sample.Busy(job.GPUs)
	if measured == 0 || seconds <= 0 {
		return nil
	}
	return t.exec(`INSERT INTO busy_steps (job_id, ends_at, measured_gpu_seconds, busy_gpu_seconds) VALUES (?, ?, ?, ?)
		ON CONFLICT (job_id, ends_at) DO UPDATE SET measured_gpu_seconds = busy_steps.measured_gpu_seconds + excluded.measured_gpu_seconds,
		busy_gpu_seconds = busy_steps.busy_gpu_seconds + excluded.busy_gpu_seconds`,
		sample.JobID, At(stepEnd(job.StartedAt.Time(), now)), float64(measured)*seconds, busy*seconds)
}

// Busy says how many of the GPUs that a job ties up the sample speaks for, and how many GPUs' worth of work they did.
// One that the job was not given counts as idle.
func (s UsageSample) Busy(tiedUp int) (measured int, busy float64) {
	measured = tiedUp
	for _, gpu := range s.GPUs.V {
		if gpu.Percent == nil {
			measured--
		} else {
			busy += min(max(*gpu.Percent, 0), 100) / 100
		}
	}
	measured = max(measured, 0)
	return measured, min(busy, float64(measured))
}
