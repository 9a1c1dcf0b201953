-- On SQLite a large chunk is a file of this length, and its row has no data.
ALTER TABLE log_chunks ADD COLUMN file_bytes BIGINT NOT NULL DEFAULT 0;
