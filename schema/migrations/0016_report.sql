-- When the wait that a job ended had begun. It is 0 but for the first job of a lease.
ALTER TABLE jobs ADD COLUMN queued_at BIGINT NOT NULL DEFAULT 0;
-- A JSON object whose key "tags" has those of the run when the job began. A service's may change later.
ALTER TABLE jobs ADD COLUMN tagged TEXT NOT NULL DEFAULT '';
UPDATE jobs SET tagged = (SELECT config FROM runs WHERE id = jobs.run_id) WHERE run_id IN (SELECT id FROM runs WHERE config LIKE '%"tags"%');

-- What a job's samples add up to over a step of time. These rows outlast the samples.
CREATE TABLE busy_steps (
    job_id               TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    -- Nothing is added to the row after this time.
    ends_at              BIGINT NOT NULL,
    measured_gpu_seconds DOUBLE PRECISION NOT NULL,
    busy_gpu_seconds     DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (job_id, ends_at)
);

CREATE TABLE personal_secrets (
    project      TEXT NOT NULL REFERENCES projects (name) ON DELETE CASCADE,
    user_name    TEXT NOT NULL REFERENCES users (name) ON DELETE CASCADE,
    name         TEXT NOT NULL,
    sealed_value BYTEA NOT NULL,
    updated_at   BIGINT NOT NULL,
    PRIMARY KEY (user_name, project, name)
);
-- The runs of which a job has had a personal secret, or the outputs of such a run. A sweep stands for its points.
CREATE TABLE private_runs (run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE);
-- The runs that somebody other than their owner has updated. These get nothing that is for their owner alone.
CREATE TABLE taken_over_runs (run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE);
