-- A row outlives its volume, for the costs and so that its name at the provider is still known.
CREATE TABLE volumes (
    id            TEXT PRIMARY KEY,
    project       TEXT NOT NULL REFERENCES projects (name),
    name          TEXT NOT NULL,
    config        TEXT NOT NULL,
    -- disk or network
    kind          TEXT NOT NULL,
    status        TEXT NOT NULL,
    message       TEXT NOT NULL DEFAULT '',
    -- Why it could not be had. It stays creating until whatever was made is gone.
    failure       TEXT NOT NULL DEFAULT '',
    -- Its name at the provider, and what has been asked for under it. Both are empty for one that Berth did not make.
    provider_name TEXT NOT NULL DEFAULT '',
    journal       TEXT NOT NULL DEFAULT '',
    -- These five are the provider's, once it is active.
    provider_id   TEXT NOT NULL DEFAULT '',
    zone          TEXT NOT NULL DEFAULT '',
    serial        TEXT NOT NULL DEFAULT '',
    size_gb       INTEGER NOT NULL DEFAULT 0,
    price         DOUBLE PRECISION NOT NULL DEFAULT 0,
    -- What is known of a disk's content: new, blank or used.
    content       TEXT NOT NULL,
    -- Empty, attaching, attached or detaching, since attachment_at. It is written before the provider is asked.
    attachment    TEXT NOT NULL DEFAULT '',
    attachment_at BIGINT NOT NULL DEFAULT 0,
    instance_id   TEXT NOT NULL DEFAULT '',
    created_by    TEXT NOT NULL,
    created_at    BIGINT NOT NULL,
    applied_at    BIGINT NOT NULL,
    -- Billing runs from billed_at to deleted_at.
    billed_at     BIGINT NOT NULL DEFAULT 0,
    deleted_at    BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX volumes_name ON volumes (project, name) WHERE deleted_at = 0;
CREATE UNIQUE INDEX volumes_provider_name ON volumes (provider_name) WHERE provider_name <> '';
-- Under two names, one disk could be given to two runs, or be deleted from under one.
CREATE UNIQUE INDEX volumes_provider_id ON volumes (provider_id) WHERE provider_id <> '' AND deleted_at = 0;
CREATE INDEX volumes_by_project ON volumes (project, deleted_at);

-- The volumes that any revision of a run names. None is deleted while that run is active.
CREATE TABLE volume_runs (
    volume_id TEXT NOT NULL REFERENCES volumes (id),
    run_id    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    PRIMARY KEY (volume_id, run_id)
);

-- The jobs that have asked for a volume on their machines.
CREATE TABLE volume_jobs (
    volume_id TEXT NOT NULL REFERENCES volumes (id),
    job_id    TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    -- Why the provider would not attach it there.
    refusal   TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (volume_id, job_id)
);
