-- Whether a cloud fleet has reached its target. NULL marks a fleet from before this column, for which that is inferred.
ALTER TABLE fleets ADD COLUMN filled BOOLEAN;

-- Brokers and runs whose workflows were last seen failing.
CREATE TABLE failing_workflows (
    workflow_id TEXT PRIMARY KEY,
    project     TEXT NOT NULL,
    -- Empty for a broker.
    run_id      TEXT NOT NULL,
    -- Where it fails. This changes as soon as it gets any further.
    position    TEXT NOT NULL,
    cause       TEXT NOT NULL,
    since       BIGINT NOT NULL,
    -- Set once it has failed there for long enough to be reported.
    stuck       BOOLEAN NOT NULL
);
