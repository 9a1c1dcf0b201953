-- When the limits on its members last changed, until its active runs are known to be within them. Then 0.
ALTER TABLE projects ADD COLUMN limits_changed_at BIGINT NOT NULL DEFAULT 0;

-- The keys that its project's policy filled in, as a JSON object, or empty.
ALTER TABLE run_revisions ADD COLUMN defaults TEXT NOT NULL DEFAULT '';

-- The runs whose priority an admin has set.
CREATE TABLE admin_priorities (
    run_id    TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    user_name TEXT NOT NULL
);

CREATE INDEX runs_active_by_user ON runs (user_name, project) WHERE finished_at = 0;

-- The highest percentage of each budget that has been announced in a period.
CREATE TABLE budget_alerts (
    project   TEXT NOT NULL REFERENCES projects (name) ON DELETE CASCADE,
    -- Such as "$5000 a month".
    budget    TEXT NOT NULL,
    -- Empty for the whole project's.
    user_name TEXT NOT NULL,
    resets_at BIGINT NOT NULL,
    percent   INTEGER NOT NULL,
    PRIMARY KEY (project, budget, user_name, resets_at)
);
