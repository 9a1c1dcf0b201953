-- A run may keep a job's blocks after the job has ended: through a short backoff, or until the rest of its gang ends.
-- kept_from is 0 if it did not, and kept_until is 0 while it still does.
ALTER TABLE jobs ADD COLUMN kept_from BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN kept_until BIGINT NOT NULL DEFAULT 0;

-- How much of log_size was dropped to keep the log under the server's limit.
ALTER TABLE jobs ADD COLUMN log_dropped BIGINT NOT NULL DEFAULT 0;
UPDATE jobs SET log_dropped = log_size - COALESCE((SELECT SUM(LENGTH(data)) FROM log_chunks WHERE job_id = jobs.id), log_size)
WHERE log_size > 0;

-- How many GPUs one of the team's own hosts had until the count changed.
CREATE TABLE former_gpu_counts (
    instance_id TEXT NOT NULL REFERENCES instances (id) ON DELETE CASCADE,
    gpus        INTEGER NOT NULL,
    ended_at    BIGINT NOT NULL
);
CREATE INDEX former_gpu_counts_by_instance ON former_gpu_counts (instance_id, ended_at);
