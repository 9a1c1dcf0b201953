-- A JSON list of the blocks that a downtime concerns. Empty means the whole instance.
ALTER TABLE downtimes ADD COLUMN blocks TEXT NOT NULL DEFAULT '';
