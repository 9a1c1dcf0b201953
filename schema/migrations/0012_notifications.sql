-- The addresses that server.yml gives each project.
CREATE TABLE notifications (
    project     TEXT NOT NULL REFERENCES projects (name) ON DELETE CASCADE,
    name        TEXT NOT NULL,
    sealed_url  BYTEA NOT NULL,
    format      TEXT NOT NULL,
    -- A JSON list.
    events      TEXT NOT NULL,
    -- Nothing is sent to it before this time: a process is sending to it, or it has just failed.
    quiet_until BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (project, name)
);

-- The messages that have yet to be delivered.
CREATE TABLE deliveries (
    id            TEXT PRIMARY KEY,
    project       TEXT NOT NULL,
    notification  TEXT NOT NULL,
    -- An api.Message.
    message       TEXT NOT NULL,
    failures      INTEGER NOT NULL DEFAULT 0,
    due_at        BIGINT NOT NULL,
    -- The first failure of its address since it was queued, whichever message was being sent.
    failing_since BIGINT NOT NULL DEFAULT 0,
    FOREIGN KEY (project, notification) REFERENCES notifications (project, name) ON DELETE CASCADE
);
CREATE INDEX deliveries_by_due ON deliveries (project, notification, due_at);
CREATE INDEX deliveries_by_failure ON deliveries (project, notification, failing_since);
