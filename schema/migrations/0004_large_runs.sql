-- What before_start hooks added for the lease's present attempt, as a JSON object.
ALTER TABLE leases ADD COLUMN hook_env TEXT NOT NULL DEFAULT '';

-- A scheduled run's replicas with lower numbers belong to earlier triggers.
ALTER TABLE runs ADD COLUMN first_replica INTEGER NOT NULL DEFAULT 0;
-- A task or a dev environment has one replica for each trigger. A service's number is set by its next trigger.
UPDATE runs SET first_replica = (SELECT MAX(replica) FROM jobs WHERE run_id = runs.id)
WHERE type <> 'service' AND id IN (SELECT run_id FROM jobs WHERE replica > 0);

-- Expiry finds what is old without reading what is not.
CREATE INDEX events_by_time ON events (happened_at);
CREATE INDEX usage_samples_by_time ON usage_samples (sampled_at);
