-- Times are microseconds since 1970, and 0 means "not yet".
-- Columns named sealed_* are encrypted with the installation's key.

CREATE TABLE settings (
    name         TEXT PRIMARY KEY,
    sealed_value BYTEA NOT NULL
);

CREATE TABLE users (
    name       TEXT PRIMARY KEY,
    admin      BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE projects (
    name         TEXT PRIMARY KEY,
    -- Raised by each broker that recovers, which shuts out its predecessor's writes.
    broker_epoch BIGINT NOT NULL DEFAULT 0,
    created_at   BIGINT NOT NULL
);

CREATE TABLE runs (
    number           BIGSERIAL PRIMARY KEY,
    id               TEXT NOT NULL UNIQUE,
    project          TEXT NOT NULL REFERENCES projects (name),
    name             TEXT NOT NULL,
    type             TEXT NOT NULL,
    user_name        TEXT NOT NULL,
    by_admin         BOOLEAN NOT NULL,
    priority         INTEGER NOT NULL,
    priority_version INTEGER NOT NULL DEFAULT 0,
    status           TEXT NOT NULL,
    reason           TEXT NOT NULL DEFAULT '',
    message          TEXT NOT NULL DEFAULT '',
    -- The why-code while the run waits outside the queue.
    waiting_on       TEXT NOT NULL DEFAULT '',
    attempt          INTEGER NOT NULL DEFAULT 0,
    version          BIGINT NOT NULL DEFAULT 0,
    revision         INTEGER NOT NULL DEFAULT 1,
    -- The canonical form of that revision, without env values or passwords.
    config           TEXT NOT NULL,
    idempotency_key  TEXT NOT NULL DEFAULT '',
    workflow_id      TEXT NOT NULL,
    submitted_at     BIGINT NOT NULL,
    started_at       BIGINT NOT NULL DEFAULT 0,
    finished_at      BIGINT NOT NULL DEFAULT 0,
    -- A deleted run leaves every list but stays on the bill.
    deleted          BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE UNIQUE INDEX runs_active_name ON runs (project, name) WHERE finished_at = 0;
CREATE UNIQUE INDEX runs_idempotency ON runs (project, user_name, idempotency_key) WHERE idempotency_key <> '';
CREATE INDEX runs_by_name ON runs (project, name, number);
CREATE INDEX runs_by_status ON runs (project, status, number);
CREATE INDEX runs_by_project ON runs (project, number);
CREATE INDEX runs_by_end ON runs (finished_at, number);

CREATE TABLE run_revisions (
    run_id        TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    revision      INTEGER NOT NULL,
    generation    INTEGER NOT NULL,
    sealed_config BYTEA NOT NULL,
    PRIMARY KEY (run_id, revision)
);

-- Each replica's latest message to the broker, written before it is sent. An empty body asks for nothing.
CREATE TABLE requests (
    run_id  TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    replica INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (run_id, replica)
);

-- Leases that are held, written before they are granted. An empty body marks one that was withdrawn.
CREATE TABLE leases (
    project TEXT NOT NULL,
    id      BIGINT NOT NULL,
    run_id  TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    replica INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE INDEX leases_by_run ON leases (run_id, replica);

CREATE TABLE fleets (
    project       TEXT NOT NULL REFERENCES projects (name),
    name          TEXT NOT NULL,
    -- local, ssh or cloud
    kind          TEXT NOT NULL,
    version       BIGINT NOT NULL,
    -- The canonical form without env values or keys.
    config        TEXT NOT NULL,
    sealed_config BYTEA NOT NULL,
    created_at    BIGINT NOT NULL,
    deleted_at    BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (project, name)
);

CREATE TABLE instances (
    id             TEXT PRIMARY KEY,
    project        TEXT NOT NULL REFERENCES projects (name),
    fleet          TEXT NOT NULL,
    number         INTEGER NOT NULL,
    name           TEXT NOT NULL,
    version        BIGINT NOT NULL,
    status         TEXT NOT NULL,
    message        TEXT NOT NULL DEFAULT '',
    drained        BOOLEAN NOT NULL DEFAULT FALSE,
    evicting       BOOLEAN NOT NULL DEFAULT FALSE,
    hostname       TEXT NOT NULL DEFAULT '',
    internal_ip    TEXT NOT NULL DEFAULT '',
    -- -1 in blocks_wanted means auto; blocks is 0 until the host has been inspected.
    blocks_wanted  INTEGER NOT NULL,
    blocks         INTEGER NOT NULL DEFAULT 0,
    sealed_target  BYTEA NOT NULL,
    facts          TEXT NOT NULL DEFAULT '',
    workflow_id    TEXT NOT NULL,
    -- The rest describes a rented machine; backend is empty for the team's own.
    backend        TEXT NOT NULL DEFAULT '',
    region         TEXT NOT NULL DEFAULT '',
    instance_type  TEXT NOT NULL DEFAULT '',
    spot           BOOLEAN NOT NULL DEFAULT FALSE,
    price          DOUBLE PRECISION NOT NULL DEFAULT 0,
    rental         TEXT NOT NULL DEFAULT '',
    machine_name   TEXT NOT NULL DEFAULT '',
    -- What has been asked of the provider so far.
    journal        TEXT NOT NULL DEFAULT '',
    -- Billing runs from rented_at to terminated_at.
    rented_at      BIGINT NOT NULL DEFAULT 0,
    created_at     BIGINT NOT NULL,
    terminated_at  BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX instances_by_fleet ON instances (project, fleet, terminated_at);
CREATE UNIQUE INDEX instances_machine_name ON instances (machine_name) WHERE machine_name <> '';

CREATE TABLE jobs (
    id           TEXT PRIMARY KEY,
    run_id       TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    replica      INTEGER NOT NULL,
    attempt      INTEGER NOT NULL,
    node_rank    INTEGER NOT NULL,
    revision     INTEGER NOT NULL,
    lease_id     BIGINT NOT NULL,
    instance_id  TEXT NOT NULL REFERENCES instances (id),
    -- A JSON list of block numbers.
    blocks       TEXT NOT NULL,
    -- The GPUs and dollars an hour that those blocks stand for.
    gpus         INTEGER NOT NULL,
    price        DOUBLE PRECISION NOT NULL,
    status       TEXT NOT NULL,
    -- A service's job takes traffic only while this is set.
    ready        BOOLEAN NOT NULL DEFAULT FALSE,
    stopping     BOOLEAN NOT NULL DEFAULT FALSE,
    exit_code    INTEGER,
    message      TEXT NOT NULL DEFAULT '',
    -- How the job ended, as its workflow is told.
    outcome      TEXT NOT NULL DEFAULT '',
    -- The secrets that it was given, which its log must hide even once they are changed.
    sealed_masks BYTEA NOT NULL,
    log_size     BIGINT NOT NULL DEFAULT 0,
    -- When someone was last connected to it.
    attached_at  BIGINT NOT NULL DEFAULT 0,
    created_at   BIGINT NOT NULL,
    started_at   BIGINT NOT NULL DEFAULT 0,
    finished_at  BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX jobs_by_run ON jobs (run_id, replica, attempt, node_rank);
CREATE INDEX jobs_by_instance ON jobs (instance_id, finished_at);

CREATE TABLE log_chunks (
    job_id      TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    byte_offset BIGINT NOT NULL,
    written_at  BIGINT NOT NULL,
    data        BYTEA NOT NULL,
    PRIMARY KEY (job_id, byte_offset)
);

CREATE TABLE usage_samples (
    job_id       TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    sampled_at   BIGINT NOT NULL,
    -- 100 is one busy core.
    cpu_percent  DOUBLE PRECISION NOT NULL,
    memory_bytes BIGINT NOT NULL,
    -- A JSON list of {"percent", "memory_bytes"}, one for each GPU.
    gpus         TEXT NOT NULL,
    PRIMARY KEY (job_id, sampled_at)
);

CREATE TABLE events (
    id          BIGSERIAL PRIMARY KEY,
    project     TEXT NOT NULL,
    run_id      TEXT NOT NULL DEFAULT '',
    fleet       TEXT NOT NULL DEFAULT '',
    instance    TEXT NOT NULL DEFAULT '',
    happened_at BIGINT NOT NULL,
    message     TEXT NOT NULL
);
CREATE INDEX events_by_project ON events (project, id);
CREATE INDEX events_by_run ON events (run_id, id);

-- Machines that carry this installation's ID but that no instance records. Berth never deletes these.
CREATE TABLE strays (
    project      TEXT NOT NULL,
    backend      TEXT NOT NULL,
    machine_id   TEXT NOT NULL,
    machine_name TEXT NOT NULL,
    price        DOUBLE PRECISION NOT NULL,
    seen_at      BIGINT NOT NULL,
    PRIMARY KEY (project, backend, machine_id)
);
