-- The keys of the images that the instance is known to have, oldest first.
ALTER TABLE instances ADD COLUMN images TEXT NOT NULL DEFAULT '';

-- When the job entered each phase of its start. Empty for one that had nothing to rent, pull or fetch.
ALTER TABLE jobs ADD COLUMN phases TEXT NOT NULL DEFAULT '';
