-- Whether a downtime has counted as the host's fault, for notifications. One that begins during a drain does so only afterwards.
ALTER TABLE downtimes ADD COLUMN reported BOOLEAN NOT NULL DEFAULT TRUE;
