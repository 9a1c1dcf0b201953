-- The stretches of time in which an instance took no new jobs. Those of different kinds may overlap.
CREATE TABLE downtimes (
    id          BIGSERIAL PRIMARY KEY,
    instance_id TEXT NOT NULL REFERENCES instances (id) ON DELETE CASCADE,
    -- An api.DowntimeKind.
    kind        TEXT NOT NULL,
    message     TEXT NOT NULL,
    started_at  BIGINT NOT NULL,
    ended_at    BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX downtimes_by_instance ON downtimes (instance_id, ended_at);

-- One that is under way is dated by the event that began it, or else by the instance's creation.
INSERT INTO downtimes (instance_id, kind, message, started_at)
SELECT id, 'drained', '', COALESCE((SELECT MAX(happened_at) FROM events e
    WHERE e.project = i.project AND e.fleet = i.fleet AND e.instance = i.name AND e.message LIKE 'Drained%'), created_at)
FROM instances i WHERE drained AND terminated_at = 0;

INSERT INTO downtimes (instance_id, kind, message, started_at)
SELECT id, 'outage', message, COALESCE((SELECT MAX(happened_at) FROM events e
    WHERE e.project = i.project AND e.fleet = i.fleet AND e.instance = i.name), created_at)
FROM instances i WHERE status IN ('unreachable', 'failed') AND terminated_at = 0;
