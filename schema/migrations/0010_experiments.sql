-- A sweep's own row in runs has its number of points. A point's row has its sweep's ID, its index, and its parameters as JSON.
ALTER TABLE runs ADD COLUMN points INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN sweep_id TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN point_index INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN params TEXT NOT NULL DEFAULT '';
-- Whether a point's end is in its sweep's counts.
ALTER TABLE runs ADD COLUMN counted BOOLEAN NOT NULL DEFAULT FALSE;

-- The higher version of a hold or a release wins.
ALTER TABLE runs ADD COLUMN held BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN hold_version INTEGER NOT NULL DEFAULT 0;

-- What the job wrote to $BERTH_RESULTS, as JSON, and why its outputs are not whole.
ALTER TABLE runs ADD COLUMN results TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN outputs_error TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN git_commit TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN git_dirty BOOLEAN NOT NULL DEFAULT FALSE;

-- Lists show a sweep's points apart from all other runs, and must not walk over a million of them.
CREATE INDEX runs_listed ON runs (project, sweep_id, number);
CREATE INDEX runs_listed_by_status ON runs (project, sweep_id, status, number);
CREATE UNIQUE INDEX runs_by_point ON runs (sweep_id, point_index) WHERE sweep_id <> '';
DROP INDEX runs_by_project;

CREATE TABLE sweeps (
    run_id       TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    -- 0 is unlimited.
    max_running  INTEGER NOT NULL DEFAULT 0,
    max_failures INTEGER NOT NULL DEFAULT 0,
    -- The points that have a row in runs, and those of them that have ended.
    started      INTEGER NOT NULL DEFAULT 0,
    done         INTEGER NOT NULL DEFAULT 0,
    failed       INTEGER NOT NULL DEFAULT 0,
    stopped      INTEGER NOT NULL DEFAULT 0,
    -- Set once no further point may start.
    closed       BOOLEAN NOT NULL DEFAULT FALSE,
    -- When a point last started, or ended and so made way for the next.
    progress_at  BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE dependencies (
    run_id    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    position  INTEGER NOT NULL,
    -- The run that is waited for: as the configuration names it, and what that meant at submission.
    name      TEXT NOT NULL,
    target_id TEXT NOT NULL REFERENCES runs (id),
    -- A spec.Condition.
    wanted    TEXT NOT NULL,
    is_input  BOOLEAN NOT NULL,
    PRIMARY KEY (run_id, position)
);
CREATE INDEX dependencies_by_target ON dependencies (target_id);
