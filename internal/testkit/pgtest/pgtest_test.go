package pgtest_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit/pgtest"
)

func TestDatabasesAreSeparateAndSurviveARestart(t *testing.T) {
	server := pgtest.New(t)
	first, second := server.Database(t), server.Database(t)
	require.NoError(t, run(first, "CREATE TABLE kept (n int)"))

	server.Stop()
	require.Error(t, run(first, "SELECT 1"))
	require.NoError(t, server.Resume())

	require.NoError(t, run(first, "SELECT * FROM kept"))
	require.ErrorContains(t, run(second, "SELECT * FROM kept"), "does not exist")
}

func run(url, statement string) error {
	db, err := sql.Open("postgres", url)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	_, err = db.Exec(statement)
	return err
}
