package sqlite

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"
)

func openNumbers(t *testing.T) *sqlx.DB {
	opened, err := Open("file:" + filepath.Join(t.TempDir(), "numbers.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, opened.Close()) })
	opened.SetMaxOpenConns(1)
	db := sqlx.NewDb(opened, "sqlite")
	db.MustExec(`CREATE TABLE numbers (n INTEGER PRIMARY KEY); INSERT INTO numbers VALUES (1), (2), (3)`)
	return db
}

func TestAQueryMayRunWhileItsOwnRowsAreRead(t *testing.T) {
	const above = `SELECT n FROM numbers WHERE n > ? ORDER BY n`
	tx := openNumbers(t).MustBegin()
	for range 2 {
		outer, err := tx.Query(above, 0)
		require.NoError(t, err)
		var pairs string
		for outer.Next() {
			var n int
			var later []int
			require.NoError(t, outer.Scan(&n))
			require.NoError(t, tx.Select(&later, above, n))
			pairs += fmt.Sprint(n, later)
		}
		require.NoError(t, outer.Err())
		require.Equal(t, "1 [2 3]2 [3]3 []", pairs)
	}
	require.NoError(t, tx.Commit())
}

func TestAStatementOutlivesItsFailureAndAChangeOfSchema(t *testing.T) {
	db := openNumbers(t)
	const insert, first = `INSERT INTO numbers (n) VALUES (?)`, `SELECT * FROM numbers ORDER BY n DESC`
	_, err := db.Exec(insert, 1)
	require.ErrorContains(t, err, "UNIQUE")
	db.MustExec(insert, 4)
	row, err := db.QueryRowx(first).SliceScan()
	require.NoError(t, err)
	require.Equal(t, "[4]", fmt.Sprint(row))

	db.MustExec(`ALTER TABLE numbers ADD COLUMN name TEXT DEFAULT 'some'`)
	db.MustExec(insert, 5)
	row, err = db.QueryRowx(first).SliceScan()
	require.NoError(t, err)
	require.Equal(t, "[5 some]", fmt.Sprint(row))
}

func TestAConnectionKeepsOnlySoManyStatements(t *testing.T) {
	db := openNumbers(t)
	for i := range 2*maxIdle + 10 {
		var got int
		require.NoError(t, db.Get(&got, fmt.Sprint("SELECT ", i)))
		require.Equal(t, i, got)
	}
	held, err := db.Conn(t.Context())
	require.NoError(t, err)
	require.NoError(t, held.Raw(func(raw any) error {
		require.Len(t, raw.(*conn).idle, 11) // with the table's creation, which was the first
		return nil
	}))
	require.NoError(t, held.Close())
}

func TestAnEndedContextStartsNothing(t *testing.T) {
	db := openNumbers(t)
	ctx, cancel := context.WithCancel(t.Context())
	tx := db.MustBeginTx(ctx, nil)
	tx.MustExec(`DELETE FROM numbers`)
	cancel()
	require.Error(t, tx.Commit())
	var count int
	require.NoError(t, db.Get(&count, `SELECT COUNT(*) FROM numbers`))
	require.Equal(t, 3, count)
}
