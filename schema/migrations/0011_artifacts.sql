-- Whether a job's outputs or checkpoint have yet to be collected from its host, and whether a rented machine has such a job.
ALTER TABLE jobs ADD COLUMN uncollected BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE instances ADD COLUMN collecting BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX jobs_uncollected ON jobs (instance_id) WHERE uncollected;

-- One rank's outputs, or one save of its checkpoint. The files and their index are in the blob store.
CREATE TABLE artifacts (
    run_id     TEXT NOT NULL,
    kind       TEXT NOT NULL,
    node_rank  INTEGER NOT NULL,
    -- The attempt for outputs, and a count of saves for a checkpoint.
    generation INTEGER NOT NULL,
    -- What the names of its blobs start with.
    name       TEXT NOT NULL,
    files      INTEGER NOT NULL,
    bytes      BIGINT NOT NULL,
    saved_at   BIGINT NOT NULL,
    PRIMARY KEY (run_id, kind, node_rank, generation)
);

-- The runs that may have blobs. A row comes before the first blob, so that those of an unfinished save are deleted too.
CREATE TABLE blob_owners (run_id TEXT PRIMARY KEY);
