// Package storetest opens throwaway stores on both databases.
//
// A package that uses PostgreSQL through it removes the shared server afterwards:
//
//	func TestMain(m *testing.M) { m.Run(); pgtest.StopShared() }
package storetest

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/pgtest"
)

// Project exists in every store that this package opens.
const Project = "main"

// Database is an empty database.
type Database struct{ Config store.Config }

var key = bytes.Repeat([]byte{7}, store.KeySize)

// SQLite returns a database in a temporary folder.
func SQLite(t testing.TB) Database {
	return Database{Config: store.Config{SQLitePath: filepath.Join(t.TempDir(), "berth.db"), Key: key}}
}

// Postgres returns a database on the test binary's shared server.
func Postgres(t testing.TB) Database {
	return Database{Config: store.Config{PostgresURL: pgtest.Database(t), Key: key}}
}

// Open opens a store on the database, and closes it after the test. Each call stands for another process.
func (d Database) Open(t testing.TB) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), d.Config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() }) // the test may have closed it
	require.NoError(t, s.EnsureProject(t.Context(), Project))
	return s
}

// EachDatabase runs test once on SQLite and once on PostgreSQL.
func EachDatabase(t *testing.T, test func(*testing.T, Database)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Each is EachDatabase for a test that needs only one open store.
func Each(t *testing.T, test func(*testing.T, *store.Store)) {
	t.Helper()
	EachDatabase(t, func(t *testing.T, d Database) { test(t, d.Open(t)) })
}
