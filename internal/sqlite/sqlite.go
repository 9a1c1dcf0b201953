// Package sqlite opens SQLite databases whose connections keep their statements prepared.
// The driver alone parses each statement anew, which takes about as long as running it.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"modernc.org/sqlite"
)

// maxIdle bounds the statements that a connection keeps, since an IN list makes a new one for each length.
const maxIdle = 256

// Open is sql.Open for the driver "sqlite". A statement that has begun runs to its end whatever becomes of
// its context, since watching one costs a goroutine. Reading rows still stops.
func Open(dsn string) (*sql.DB, error) {
	// As durable as fsync, and what SQLite's own builds use. Where there is none, fsync stays.
	_, _ = sqlite.Fdatasync(true)
	plain, err := sqlite.NewConnector(dsn)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector{plain}), nil
}

type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	plain, ok := opened.(plainConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("%T lacks a method of a connection", opened), opened.Close())
	}
	return &conn{plainConn: plain, idle: map[string]statement{}}, nil
}

type plainConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// conn needs no lock: database/sql holds one around every call, a row set's Close included.
type conn struct {
	plainConn
	// idle leaves out a statement while it is in use, so that the same query can run meanwhile.
	idle map[string]statement
}

func (c *conn) take(ctx context.Context, query string) (statement, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if kept, ok := c.idle[query]; ok {
		delete(c.idle, query)
		return kept, nil
	}
	parsed, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	fresh, ok := parsed.(statement)
	if !ok {
		return nil, errors.Join(fmt.Errorf("%T lacks a method of a statement", parsed), parsed.Close())
	}
	return fresh, nil
}

// keep ignores errors from closing, which only repeat those of a statement's last use.
func (c *conn) keep(query string, used statement) {
	if _, twin := c.idle[query]; twin {
		_ = used.Close()
		return
	}
	if len(c.idle) == maxIdle {
		c.forget()
	}
	c.idle[query] = used
}

func (c *conn) forget() {
	for _, kept := range c.idle {
		_ = kept.Close()
	}
	clear(c.idle)
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	return c.plainConn.BeginTx(context.WithoutCancel(ctx), options)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	stmt, err := c.take(ctx, query)
	if err != nil {
		return nil, err
	}
	defer c.keep(query, stmt)
	return stmt.ExecContext(context.WithoutCancel(ctx), args)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	stmt, err := c.take(ctx, query)
	if err != nil {
		return nil, err
	}
	found, err := stmt.QueryContext(context.WithoutCancel(ctx), args)
	if err != nil {
		c.keep(query, stmt)
		return nil, err
	}
	return rows{Rows: found, done: func() { c.keep(query, stmt) }}, nil
}

func (c *conn) Close() error {
	c.forget()
	return c.plainConn.Close()
}

type rows struct {
	driver.Rows
	done func()
}

func (r rows) Close() error {
	defer r.done()
	return r.Rows.Close()
}
