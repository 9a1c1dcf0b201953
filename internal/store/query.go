package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/berth-run/berth/internal/refusal"
)

// get reads one row outside a transaction.
func (s *Store) get(ctx context.Context, into any, query string, args ...any) error {
	return s.reader.GetContext(ctx, into, s.reader.Rebind(query), args...)
}

// list reads all rows outside a transaction.
func (s *Store) list(ctx context.Context, into any, query string, args ...any) error {
	return s.reader.SelectContext(ctx, into, s.reader.Rebind(query), args...)
}

// lister lets one query serve inside a transaction, as tx.list, and outside one.
type lister func(into any, query string, args ...any) error

func (s *Store) lister(ctx context.Context) lister {
	return func(into any, query string, args ...any) error { return s.list(ctx, into, query, args...) }
}

// listIn is list for a query whose one argument is the list of an IN (?).
func (s *Store) listIn(ctx context.Context, into any, query string, values []string) error {
	if len(values) == 0 {
		return nil
	}
	query, args, err := sqlx.In(query, values)
	if err != nil {
		return err
	}
	return s.list(ctx, into, query, args...)
}

// tx is a writing transaction.
type tx struct {
	ctx     context.Context
	sql     *sqlx.Tx
	store   *Store
	changed []Topic
}

// write runs change in a transaction and, once that has committed, tells the subscribers of what it touched.
func (s *Store) write(ctx context.Context, change func(*tx) error) error {
	begun, err := s.writer.BeginTxx(ctx, nil)
	if err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	defer func() { _ = begun.Rollback() }()
	t := &tx{ctx: ctx, sql: begun, store: s}
	if err := change(t); err != nil {
		return err
	}
	if err := t.touchPoolMates(); err != nil {
		return err
	}
	if err := begun.Commit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	s.changes.publish(t.changed)
	return nil
}

func (t *tx) touch(topics ...Topic) { t.changed = append(t.changed, topics...) }

func (t *tx) get(into any, query string, args ...any) error {
	return t.sql.GetContext(t.ctx, into, t.sql.Rebind(query), args...)
}

func (t *tx) list(into any, query string, args ...any) error {
	return t.sql.SelectContext(t.ctx, into, t.sql.Rebind(query), args...)
}

func (t *tx) exec(query string, args ...any) error {
	_, err := t.update(query, args...)
	return err
}

// update reports whether the statement changed a row.
func (t *tx) update(query string, args ...any) (bool, error) {
	result, err := t.sql.ExecContext(t.ctx, t.sql.Rebind(query), args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// forUpdate makes a SELECT lock its rows. SQLite needs nothing: it has one writer.
func (t *tx) forUpdate(query string) string {
	if t.store.postgres {
		return query + " FOR UPDATE"
	}
	return query
}

// forChange is forUpdate for rows whose keys stay. It lets others add rows that refer to them.
func (t *tx) forChange(query string) string {
	if t.store.postgres {
		return query + " FOR NO KEY UPDATE"
	}
	return query
}

// forShare is forUpdate for rows that are only to be kept as they are.
func (t *tx) forShare(query string) string {
	if t.store.postgres {
		return query + " FOR SHARE"
	}
	return query
}

// orNotFound turns a missing row into a refusal with the given text.
func orNotFound(err error, format string, args ...any) error {
	if errors.Is(err, sql.ErrNoRows) {
		return refusal.New(refusal.NotFound, format, args...)
	}
	return err
}

func isUniqueViolation(err error) bool {
	if failure, ok := errors.AsType[*pq.Error](err); ok {
		return failure.Code == "23505"
	}
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && (failure.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE || failure.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY)
}

func (t *tx) execAll(queries []string, id string) error {
	for _, query := range queries {
		if err := t.exec(query, id); err != nil {
			return err
		}
	}
	return nil
}

// mustChange runs a statement, and returns otherwise if it changed no row.
func (t *tx) mustChange(otherwise error, query string, args ...any) error {
	changed, err := t.update(query, args...)
	if err == nil && !changed {
		return otherwise
	}
	return err
}
