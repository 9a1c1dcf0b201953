-- What checks and failed jobs hold against an instance, and why or when it is drained. Both are JSON.
ALTER TABLE instances ADD COLUMN health TEXT NOT NULL DEFAULT '';
ALTER TABLE instances ADD COLUMN maintenance TEXT NOT NULL DEFAULT '';
-- What is shown for one that is out of service as if unreachable, although its host answers.
ALTER TABLE instances ADD COLUMN shown_status TEXT NOT NULL DEFAULT '';
-- Its next inspection takes the host as it is, even with less than it had.
ALTER TABLE instances ADD COLUMN accepting BOOLEAN NOT NULL DEFAULT FALSE;

-- A hash of a job's commands and code, by which a job that fails on one host is compared with others elsewhere.
ALTER TABLE jobs ADD COLUMN work TEXT NOT NULL DEFAULT '';
CREATE INDEX jobs_by_work ON jobs (work, created_at);
