package embedded

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"sync"

	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	serversql "go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/resolver"
)

// oneCommitPlugin names Temporal's SQLite plugin with a oneCommitDB around each database.
const oneCommitPlugin = "sqlite-one-commit"

func init() { serversql.RegisterPlugin(oneCommitPlugin, oneCommit{}) }

type oneCommit struct{}

func (oneCommit) CreateDB(kind sqlplugin.DbKind, store *config.SQL, r resolver.ServiceResolver, l log.Logger, m metrics.Handler) (sqlplugin.GenericDB, error) {
	plain := *store
	plain.PluginName = sqliteplugin.PluginName
	db, err := serversql.NewSQLDB(kind, &plain, r, l, m)
	if err != nil {
		return nil, err
	}
	return &oneCommitDB{sqliteDB: db.(sqliteDB)}, nil
}

// GetVisibilityQueryConverter is never called, since visibility has the plain plugin.
func (oneCommit) GetVisibilityQueryConverter() sqlplugin.VisibilityQueryConverter { return nil }

type sqliteDB interface {
	sqlplugin.DB
	sqlplugin.AdminDB
}

// oneCommitDB stores a workflow's new events in the same commit as its new state, where Temporal would sync each by itself.
//
// Events count only once a state refers to them, and Temporal writes that state in a transaction that it begins after them.
// So they wait in memory for the next transaction. A crash meanwhile loses only events that Temporal would have ignored.
// This needs one connection, and so one transaction at a time. It also needs local namespaces, since Temporal's import
// into a global one acknowledges events ahead of their state.
type oneCommitDB struct {
	sqliteDB
	mu      sync.Mutex
	waiting []sqlplugin.HistoryNodeRow
}

func (db *oneCommitDB) InsertIntoHistoryNode(_ context.Context, events *sqlplugin.HistoryNodeRow) (sql.Result, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.waiting = append(db.waiting, *events)
	return driver.RowsAffected(1), nil
}

// BeginTx inserts the waiting events of all workflows. They go on waiting until a commit succeeds.
func (db *oneCommitDB) BeginTx(ctx context.Context) (sqlplugin.Tx, error) {
	tx, err := db.sqliteDB.BeginTx(ctx)
	if err != nil {
		return nil, err
	}
	db.mu.Lock()
	waiting := slices.Clone(db.waiting) // an insert changes its row
	db.mu.Unlock()
	for i := range waiting {
		if _, err := tx.InsertIntoHistoryNode(ctx, &waiting[i]); err != nil {
			return nil, errors.Join(err, tx.Rollback())
		}
	}
	return oneCommitTx{Tx: tx, db: db, inserted: len(waiting)}, nil
}

// RangeSelectFromHistoryNode first stores any events of that history which still wait.
func (db *oneCommitDB) RangeSelectFromHistoryNode(ctx context.Context, filter sqlplugin.HistoryNodeSelectFilter) ([]sqlplugin.HistoryNodeRow, error) {
	db.mu.Lock()
	incomplete := slices.ContainsFunc(db.waiting, func(row sqlplugin.HistoryNodeRow) bool { return bytes.Equal(row.TreeID, filter.TreeID) })
	db.mu.Unlock()
	if incomplete {
		tx, err := db.BeginTx(ctx)
		if err == nil {
			err = tx.Commit()
		}
		if err != nil {
			return nil, err
		}
	}
	return db.sqliteDB.RangeSelectFromHistoryNode(ctx, filter)
}

type oneCommitTx struct {
	sqlplugin.Tx
	db *oneCommitDB
	// inserted is how many of the first waiting rows it has.
	inserted int
}

// Commit holds the lock throughout, or the next transaction could take up the same rows and then drop later ones in their place.
func (tx oneCommitTx) Commit() error {
	tx.db.mu.Lock()
	defer tx.db.mu.Unlock()
	if err := tx.Tx.Commit(); err != nil {
		return err
	}
	tx.db.waiting = slices.Delete(tx.db.waiting, 0, tx.inserted)
	return nil
}
