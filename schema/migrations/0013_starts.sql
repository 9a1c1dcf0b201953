-- How each rented machine started, which the ranking of offers learns from.
CREATE TABLE starts (
    instance_id TEXT PRIMARY KEY,
    -- A marketplace's host, or a region and an instance type.
    place       TEXT NOT NULL,
    -- Identifies a container's image. Empty for a VM.
    image       TEXT NOT NULL,
    -- ready, failed or abandoned.
    outcome     TEXT NOT NULL,
    began_at    BIGINT NOT NULL,
    ended_at    BIGINT NOT NULL
);
CREATE INDEX starts_by_end ON starts (ended_at);
