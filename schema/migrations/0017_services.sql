-- How many replicas a service's load has last called for.
CREATE TABLE wanted_replicas (
    run_id   TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    replicas INTEGER NOT NULL,
    version  BIGINT NOT NULL
);

-- What each web process that has traffic for a service measures. A row is void once it has expired.
CREATE TABLE service_loads (
    run_id          TEXT NOT NULL,
    meter           TEXT NOT NULL,
    measured        DOUBLE PRECISION NOT NULL,
    -- JSON lists of replicas' numbers.
    replicas_in_use TEXT NOT NULL,
    socket_replicas TEXT NOT NULL,
    expires_at      BIGINT NOT NULL,
    PRIMARY KEY (run_id, meter)
);

-- The requests of each minute of the last day.
CREATE TABLE service_traffic (
    run_id   TEXT NOT NULL,
    began_at BIGINT NOT NULL,
    meter    TEXT NOT NULL,
    counts   TEXT NOT NULL,
    PRIMARY KEY (run_id, began_at, meter)
);
CREATE INDEX service_traffic_by_time ON service_traffic (began_at);

-- The rate limits that several web processes share. A bucket is a hash of a limit and a caller.
CREATE TABLE rate_buckets (
    bucket   TEXT PRIMARY KEY,
    empty_at BIGINT NOT NULL
);
