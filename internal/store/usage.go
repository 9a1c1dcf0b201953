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

// RecordUsage stores a sample, adds it to its job's busy time, and drops those of the job that are older than a day or than keep.
func (s *Store) RecordUsage(ctx context.Context, runID string, sample UsageSample, keep time.Duration) error {
	return s.write(ctx, func(t *tx) error {
		added, err := t.update(`INSERT INTO usage_samples (job_id, sampled_at, cpu_percent, memory_bytes, gpus) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			sample.JobID, sample.SampledAt, sample.CPUPercent, sample.MemoryBytes, sample.GPUs)
		if err != nil || !added {
			return err
		}
		if err := t.addBusy(sample); err != nil {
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

// LatestUsage is a running job's newest sample. SampledAt is 0 if it has none.
type LatestUsage struct {
	UsageSample
	InstanceID string `db:"instance_id"`
	TiedUp     int    `db:"tied_up"`
}

// ListLatestUsage covers the jobs, of any project, that tie up GPUs of a project's instances. It ignores samples too old to speak for the present.
func (s *Store) ListLatestUsage(ctx context.Context, project string) ([]LatestUsage, error) {
	var all []LatestUsage
	err := s.list(ctx, &all, `SELECT j.instance_id, j.gpus AS tied_up, COALESCE(u.sampled_at, 0) AS sampled_at, COALESCE(u.gpus, '') AS gpus
		FROM instances i JOIN jobs j ON j.instance_id = i.id LEFT JOIN usage_samples u ON u.job_id = j.id
			AND u.sampled_at = (SELECT MAX(sampled_at) FROM usage_samples WHERE job_id = j.id AND sampled_at > ?)
		WHERE i.project = ? AND i.terminated_at = 0 AND j.finished_at = 0 AND j.gpus > 0`, At(time.Now().Add(-longestStep)), project)
	return all, err
}

// ListSamples cuts the time that the jobs' samples cover into equal steps, and returns each job's last sample of each step, oldest first.
func (s *Store) ListSamples(ctx context.Context, jobIDs []string, since Micros, steps int) ([]UsageSample, error) {
	if len(jobIDs) == 0 {
		return nil, nil
	}
	var where conditions
	addIn(&where, "job_id", jobIDs)
	where.add("sampled_at >= ?", since)
	var span struct {
		Oldest int64 `db:"oldest"`
		Newest int64 `db:"newest"`
	}
	err := s.get(ctx, &span, `SELECT COALESCE(MIN(sampled_at), 0) AS oldest, COALESCE(MAX(sampled_at), 0) AS newest
		FROM usage_samples`+where.sql(), where.args...)
	if err != nil {
		return nil, err
	}
	where.add("sampled_at <= ?", span.Newest)
	step := (span.Newest-span.Oldest)/int64(steps) + 1
	var samples []UsageSample
	err = s.list(ctx, &samples, `SELECT u.job_id, u.sampled_at, u.cpu_percent, u.memory_bytes, u.gpus FROM usage_samples u
		JOIN (SELECT job_id, MAX(sampled_at) AS sampled_at FROM usage_samples`+where.sql()+` GROUP BY job_id, (sampled_at - ?) / ?) AS kept
		ON kept.job_id = u.job_id AND kept.sampled_at = u.sampled_at ORDER BY u.sampled_at`, append(where.args, span.Oldest, step)...)
	return samples, err
}
