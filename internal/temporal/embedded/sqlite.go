package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	serverschema "go.temporal.io/server/schema"
	"go.temporal.io/server/schema/sqlite"
	"go.temporal.io/server/tools/common/schema"
	_ "modernc.org/sqlite" // the "sqlite" driver
)

const (
	sqliteMainSchema       = "sqlite/v3/temporal"
	sqliteVisibilitySchema = "sqlite/v3/visibility"
)

// timerStatistics tells SQLite that every timer is in the one shard. Without it, each look for due
// timers ignores its lower bound and reads all that have fired since the last checkpoint.
const timerStatistics = `ANALYZE sqlite_schema;
	DELETE FROM sqlite_stat1 WHERE tbl = 'timer_tasks';
	INSERT INTO sqlite_stat1 VALUES ('timer_tasks', 'sqlite_autoindex_timer_tasks_1', '100000 100000 1 1')`

func prepareSQLite(ctx context.Context, dir string, logger log.Logger) (stores, error) {
	main, visibility := filepath.Join(dir, "main.db"), filepath.Join(dir, "visibility.db")
	err := withSQLite(ctx, main, func(tx *sql.Tx) error {
		if err := migrateMain(ctx, tx, logger); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, timerStatistics)
		return err
	})
	if err != nil {
		return stores{}, err
	}
	if err := prepareVisibility(ctx, visibility); err != nil {
		return stores{}, err
	}
	// A power cut may cost visibility its last entries, but no workflow anything.
	return stores{
		main: sqliteStore(oneCommitPlugin, main, "FULL"), visibility: sqliteStore(sqliteplugin.PluginName, visibility, "NORMAL"), shards: 1,
	}, nil
}

// sqliteStore describes a database to Temporal, which opens one connection to it.
func sqliteStore(plugin, path, synchronous string) *config.SQL {
	return &config.SQL{PluginName: plugin, DatabaseName: escapePath(path), MaxConns: 1, ConnectAttributes: map[string]string{
		"mode": "rw", "busy_timeout": "10000", "journal_mode": "wal", "synchronous": synchronous,
		"cache_size": "-16384", "temp_store": "memory", "journal_size_limit": "67108864",
	}}
}

// escapePath keeps a ? or a # in a folder's name from ending the file: URL that it goes into.
func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// withSQLite does work in one transaction, so that a crash leaves no schema half made.
func withSQLite(ctx context.Context, path string, work func(*sql.Tx) error) error {
	db, err := sql.Open("sqlite", "file:"+escapePath(path)+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err == nil {
		err = errors.Join(inTransaction(ctx, db, work), db.Close())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func migrateMain(ctx context.Context, tx *sql.Tx, logger log.Logger) error {
	if err := recordServerVersion(ctx, tx, "berth_server_version"); err != nil {
		return err
	}
	db := sqliteSchema{tx}
	if err := db.CreateSchemaVersionTables(); err != nil {
		return err
	}
	switch current, err := db.ReadSchemaVersion(); {
	case errors.Is(err, sql.ErrNoRows):
		return schema.NewSetupSchemaTask(db, &schema.SetupConfig{SchemaName: sqliteMainSchema, InitialVersion: sqlite.Version}, logger).Run()
	case err != nil, current == sqlite.Version:
		return err
	default:
		return schema.NewUpdateSchemaTask(db, &schema.UpdateConfig{SchemaName: sqliteMainSchema}, logger).Run()
	}
}

// sqliteSchema lets Temporal's schema tools work inside a transaction.
type sqliteSchema struct{ tx *sql.Tx }

func (s sqliteSchema) Exec(statement string, args ...any) error {
	_, err := s.tx.Exec(statement, args...)
	return err
}

func (s sqliteSchema) CreateSchemaVersionTables() error {
	return s.Exec(`CREATE TABLE IF NOT EXISTS berth_schema_version (id INTEGER PRIMARY KEY, version TEXT NOT NULL)`)
}

func (s sqliteSchema) ReadSchemaVersion() (version string, err error) {
	err = s.tx.QueryRow(`SELECT version FROM berth_schema_version`).Scan(&version)
	return version, err
}

func (s sqliteSchema) UpdateSchemaVersion(version, _ string) error {
	return s.Exec(`REPLACE INTO berth_schema_version (id, version) VALUES (1, ?)`, version)
}

func (sqliteSchema) WriteSchemaUpdateLog(_, _, _, _ string) error { return nil }
func (sqliteSchema) DropAllTables() error                         { return errors.ErrUnsupported }
func (sqliteSchema) Close()                                       {}
func (sqliteSchema) Type() string                                 { return "sql" }

// prepareVisibility starts afresh when the schema has changed, since Temporal has no upgrades for
// it. Open workflows return to it as they progress. It serves the UI's list and the search for
// terminated runs, which the inspection also finds, more slowly, by asking after each active run.
func prepareVisibility(ctx context.Context, path string) error {
	statements, err := visibilitySchema()
	if err != nil {
		return err
	}
	wanted, found := int32(crc32.ChecksumIEEE(statements)), int32(0)
	err = withSQLite(ctx, path, func(tx *sql.Tx) error { return tx.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&found) })
	if err != nil || found == wanted {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return withSQLite(ctx, path, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, fmt.Sprintf("%s\nPRAGMA user_version = %d;", statements, wanted))
		return err
	})
}

var createIndex = regexp.MustCompile(`(?m)^CREATE INDEX (\w+)[^;]*;`)

// visibilitySchema is Temporal's without most of its sixty indexes. They make each write several
// times dearer, and a scan of a few days' workflows is fast enough for a person's search.
func visibilitySchema() ([]byte, error) {
	statements, err := fs.ReadFile(serverschema.Assets(), sqliteVisibilitySchema+"/schema.sql")
	kept := []string{"default_idx", "by_workflow_id", "by_status"}
	return createIndex.ReplaceAllFunc(statements, func(index []byte) []byte {
		if slices.Contains(kept, string(createIndex.FindSubmatch(index)[1])) {
			return index
		}
		return nil
	}), err
}
