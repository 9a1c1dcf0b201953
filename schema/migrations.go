package schema

import "embed"

// Migrations holds migrations/NNNN_name.sql, applied in order. They are written for PostgreSQL;
// on SQLite, "BIGSERIAL PRIMARY KEY" is read as an auto-incrementing key.
//
//go:embed migrations/*.sql
var Migrations embed.FS
