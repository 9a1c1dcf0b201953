CREATE TABLE members (
    project   TEXT NOT NULL REFERENCES projects (name) ON DELETE CASCADE,
    user_name TEXT NOT NULL REFERENCES users (name) ON DELETE CASCADE,
    -- admin, user or viewer
    role      TEXT NOT NULL,
    PRIMARY KEY (user_name, project)
);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    -- The SHA-256 of the token, in hex. The token itself is never stored.
    hash       TEXT NOT NULL UNIQUE,
    user_name  TEXT NOT NULL REFERENCES users (name) ON DELETE CASCADE,
    -- api, bootstrap (the server's --admin-token), session or link
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    -- A session or a link ends with the token that it came from.
    parent_id  TEXT REFERENCES tokens (id) ON DELETE CASCADE,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    used_at    BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX tokens_by_user ON tokens (user_name);
CREATE INDEX tokens_by_parent ON tokens (parent_id);

-- Submissions are not repeated here: runs has them.
CREATE TABLE audit (
    id          BIGSERIAL PRIMARY KEY,
    project     TEXT NOT NULL,
    user_name   TEXT NOT NULL,
    action      TEXT NOT NULL,
    target      TEXT NOT NULL,
    detail      TEXT NOT NULL,
    happened_at BIGINT NOT NULL
);
CREATE INDEX audit_by_project ON audit (project, id);

CREATE TABLE secrets (
    project      TEXT NOT NULL REFERENCES projects (name) ON DELETE CASCADE,
    name         TEXT NOT NULL,
    sealed_value BYTEA NOT NULL,
    updated_by   TEXT NOT NULL,
    updated_at   BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

CREATE TABLE uploads (
    id      TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (name) ON DELETE CASCADE,
    -- Empty until every chunk has arrived and been checked.
    sha256  TEXT NOT NULL DEFAULT '',
    size    BIGINT NOT NULL DEFAULT 0,
    -- When a client last sent it or asked whether it need be sent.
    used_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX uploads_by_hash ON uploads (project, sha256) WHERE sha256 <> '';

CREATE TABLE upload_chunks (
    upload_id   TEXT NOT NULL REFERENCES uploads (id) ON DELETE CASCADE,
    byte_offset BIGINT NOT NULL,
    sealed_data BYTEA NOT NULL,
    PRIMARY KEY (upload_id, byte_offset)
);
