package store

import (
	"context"
	"time"
)

// usageKept is how much of a job's usage is stored.
const usageKept = 24 * time.Hour

// UsageSample is what a job used at one moment.
type UsageSample struct {
	JobID       string            `db:"job_id"`
	SampledAt   Micros            `db:"sampled_at"`
	CPUPercent  float64           `db:"cpu_percent"`
	MemoryBytes int64             `db:"memory_bytes"`
	GPUs        JSON[[]GPUSample] `db:"gpus"`
}

// GPUSample is the use of one GPU. Percent is nil where the device does not say.
type GPUSample struct {
	Percent     *float64 `json:"percent,omitempty"`
	MemoryBytes int64    `json:"memory_bytes"`
}

// RecordUsage stores a sample, and drops those of the job that are older than a day or than keep.
func (s *Store) RecordUsage(ctx context.Context, runID string, sample UsageSample, keep time.Duration) error {
	return s.write(ctx, func(t *tx) error {
		err := t.exec(`INSERT INTO usage_samples (job_id, sampled_at, cpu_percent, memory_bytes, gpus) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			sample.JobID, sample.SampledAt, sample.CPUPercent, sample.MemoryBytes, sample.GPUs)
		if err != nil {
			return err
		}
		t.touch(RunTopic(runID))
		return t.exec(`DELETE FROM usage_samples WHERE job_id = ? AND sampled_at < ?`,
			sample.JobID, At(sample.SampledAt.Time().Add(-max(keep, usageKept))))
	})
}

// UsageSince returns a job's samples from a time on, oldest first.
func (s *Store) UsageSince(ctx context.Context, jobID string, since Micros) ([]UsageSample, error) {
	var samples []UsageSample
	err := s.list(ctx, &samples, `SELECT * FROM usage_samples WHERE job_id = ? AND sampled_at >= ? ORDER BY sampled_at`, jobID, since)
	return samples, err
}
