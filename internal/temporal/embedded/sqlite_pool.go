package embedded

import (
	"errors"
	"net/url"
	"reflect"

	"github.com/jmoiron/sqlx"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	serversql "go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/resolver"

	"github.com/berth-run/berth/internal/sqlite"
)

// sqliteStore describes a database to Temporal, and has it served by a connection that keeps its statements prepared.
func sqliteStore(path, synchronous string, logger log.Logger) (*config.SQL, error) {
	store := &config.SQL{PluginName: sqliteplugin.PluginName, DatabaseName: escapePath(path)}
	pool, err := sharedPool(store, logger)
	if err != nil {
		return nil, err
	}
	settings := url.Values{"mode": {"rw"}, "_time_format": {"sqlite"}, "_pragma": {
		"busy_timeout=10000", "journal_mode=wal", "synchronous=" + synchronous,
		"cache_size=-16384", "temp_store=memory", "journal_size_limit=67108864",
	}}
	db, err := sqlite.Open("file:" + store.DatabaseName + "?" + settings.Encode())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	pool.DB, db = db, pool.DB
	return store, db.Close()
}

// sharedPool returns the pool that Temporal keeps for a database for the life of the process, and that all
// its services use. Its plugin takes no driver and exports no way to the pool, hence the reflection.
func sharedPool(store *config.SQL, logger log.Logger) (*sqlx.DB, error) {
	db, err := serversql.NewSQLDB(sqlplugin.DbKindUnknown, store, resolver.NewNoopResolver(), logger, metrics.NoopMetricsHandler)
	if err != nil {
		return nil, err
	}
	field := reflect.ValueOf(db).Elem().FieldByName("db")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*sqlx.DB]() {
		return nil, errors.New("this version of Temporal keeps its SQLite pool elsewhere")
	}
	return (*sqlx.DB)(field.UnsafePointer()), nil
}

// escapePath keeps a ? or a # in a folder's name from ending the file: URL that it goes into.
func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }
