-- A project's policy in its canonical form, or empty.
ALTER TABLE projects ADD COLUMN policy TEXT NOT NULL DEFAULT '';
-- The budgets that are spent now, as a JSON list.
ALTER TABLE projects ADD COLUMN spent TEXT NOT NULL DEFAULT '';
-- The pool whose broker serves it, or empty. It stays there for a while after the pool's configuration has dropped it.
ALTER TABLE projects ADD COLUMN pool TEXT NOT NULL DEFAULT '';
-- Set when its own broker's epoch is raised from outside, until a broker has recovered.
ALTER TABLE projects ADD COLUMN broker_stale BOOLEAN NOT NULL DEFAULT FALSE;

CREATE TABLE pools (
    name         TEXT PRIMARY KEY,
    -- The canonical form. It is empty once the pool is deleted.
    config       TEXT NOT NULL,
    broker_epoch BIGINT NOT NULL DEFAULT 0,
    broker_stale BOOLEAN NOT NULL DEFAULT FALSE
);
