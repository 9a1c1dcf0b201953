// Package store keeps Berth's tables, on SQLite or PostgreSQL. Queries use ? and run on both.
package store

import (
	"context"
	"crypto/cipher"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/jmoiron/sqlx"
	_ "github.com/lib/pq" // the "postgres" driver

	"github.com/berth-run/berth/internal/sqlite"
)

// Config says where the database is. PostgresURL wins over SQLitePath, which has the folder logs beside it.
type Config struct {
	SQLitePath  string
	PostgresURL string
	// Key is the 32-byte key that seals secrets, env values and SSH keys.
	Key []byte
}

// Store is an open database.
type Store struct {
	// SQLite has one writing connection, so that writers queue in Go and not in its busy handler.
	writer, reader *sqlx.DB
	postgres       bool
	aead           cipher.AEAD
	changes        *hub
	identity       Identity
	logFiles       logFiles
}

// Open connects, migrates, and checks that the key is the one that the data was sealed with.
func Open(ctx context.Context, config Config) (*Store, error) {
	aead, err := newAEAD(config.Key)
	if err != nil {
		return nil, err
	}
	s := &Store{aead: aead, postgres: config.PostgresURL != "", changes: newHub()}
	if s.postgres {
		err = s.connectPostgres(config.PostgresURL)
	} else {
		s.logFiles = logFiles(filepath.Join(filepath.Dir(config.SQLitePath), "logs"))
		err = s.connectSQLite(config.SQLitePath)
	}
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	if err := s.prepare(ctx, config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) prepare(ctx context.Context, config Config) error {
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if err := s.loadIdentity(ctx); err != nil {
		return err
	}
	if s.postgres {
		return s.changes.relay(config.PostgresURL, s.writer)
	}
	return nil
}

func (s *Store) connectPostgres(address string) error {
	db, err := sqlx.Open("postgres", address)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(12)
	db.SetMaxIdleConns(12)
	db.SetConnMaxIdleTime(5 * time.Minute)
	s.writer = db
	s.reader = s.writer
	return nil
}

func (s *Store) connectSQLite(path string) error {
	dsn := "file:" + (&url.URL{Path: path}).EscapedPath() +
		"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)&_txlock=immediate"
	writer, err := sqlite.Open(dsn)
	if err != nil {
		return err
	}
	reader, err := sqlite.Open(dsn)
	if err != nil {
		return errors.Join(err, writer.Close())
	}
	writer.SetMaxOpenConns(1)
	reader.SetMaxOpenConns(4)
	reader.SetMaxIdleConns(4)
	s.writer, s.reader = sqlx.NewDb(writer, "sqlite"), sqlx.NewDb(reader, "sqlite")
	return nil
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.reader.PingContext(ctx) }

// Close ends every connection.
func (s *Store) Close() error {
	return errors.Join(s.changes.close(), s.writer.Close(), s.reader.Close())
}
