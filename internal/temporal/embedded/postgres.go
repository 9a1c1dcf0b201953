package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/postgresql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/postgresql/driver"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/postgresql/session"
	"go.temporal.io/server/common/resolver"
	versions "go.temporal.io/server/schema/postgresql/v12"
	"go.temporal.io/server/tools/common/schema"
	sqltool "go.temporal.io/server/tools/sql"
)

// postgresSchema is one of Temporal's stores. Each has a schema of its own beside Berth's tables,
// so that one database, and one dump, holds everything.
type postgresSchema struct {
	name        string
	source      string // among Temporal's embedded files
	version     string
	connections int // for each of the services
}

var (
	postgresMain       = postgresSchema{"berth_temporal", "postgresql/v12/temporal", versions.Version, 8}
	postgresVisibility = postgresSchema{"berth_temporal_visibility", "postgresql/v12/visibility", versions.VisibilityVersion, 2}
)

func preparePostgres(ctx context.Context, address string, logger log.Logger) (stores, error) {
	db, err := sql.Open("postgres", address)
	if err != nil {
		return stores{}, err
	}
	defer func() { _ = db.Close() }()
	m := postgresMigrator{db: db, address: address, logger: logger}
	for _, s := range []postgresSchema{postgresMain, postgresVisibility} {
		if err := m.install(ctx, s); err != nil {
			return stores{}, fmt.Errorf("create the schema %s: %w", s.name, err)
		}
	}
	err = inTransaction(ctx, db, func(tx *sql.Tx) error {
		return recordServerVersion(ctx, tx, postgresMain.name+".berth_server_version")
	})
	if err != nil {
		return stores{}, err
	}
	main, mainErr := m.upgrade(ctx, postgresMain)
	visibility, visibilityErr := m.upgrade(ctx, postgresVisibility)
	return stores{main: main, visibility: visibility, shards: 4}, errors.Join(mainErr, visibilityErr)
}

type postgresMigrator struct {
	db      *sql.DB
	address string
	logger  log.Logger
}

// install builds a missing schema under another name and then renames it, so that a crash leaves none half made.
func (m postgresMigrator) install(ctx context.Context, s postgresSchema) error {
	var exists bool
	err := m.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, s.name).Scan(&exists)
	if err != nil || exists {
		return err
	}
	draft := s
	draft.name += "_draft"
	if _, err := m.db.ExecContext(ctx, fmt.Sprintf(`DROP SCHEMA IF EXISTS %s CASCADE; CREATE SCHEMA %[1]s`, draft.name)); err != nil {
		return err
	}
	_, err = m.withTool(draft, func(db schema.DB) error {
		return schema.NewSetupSchemaTask(db, &schema.SetupConfig{SchemaName: s.source, InitialVersion: s.version}, m.logger).Run()
	})
	if err != nil {
		return err
	}
	_, err = m.db.ExecContext(ctx, fmt.Sprintf(`ALTER SCHEMA %s RENAME TO %s`, draft.name, s.name))
	return err
}

func (m postgresMigrator) upgrade(ctx context.Context, s postgresSchema) (*config.SQL, error) {
	// Temporal files the version under the database's name, which a restore may have changed.
	var current string
	err := m.db.QueryRowContext(ctx, `UPDATE `+s.name+`.schema_version SET db_name = current_database() RETURNING curr_version`).Scan(&current)
	if err != nil {
		return nil, fmt.Errorf("read the version of the schema %s: %w", s.name, err)
	}
	if current == s.version {
		return postgresStore(m.address, s)
	}
	store, err := m.withTool(s, func(db schema.DB) error {
		return schema.NewUpdateSchemaTask(db, &schema.UpdateConfig{SchemaName: s.source}, m.logger).Run()
	})
	if err != nil {
		return nil, fmt.Errorf("upgrade the schema %s from %s: %w", s.name, current, err)
	}
	return store, nil
}

func (m postgresMigrator) withTool(s postgresSchema, work func(schema.DB) error) (*config.SQL, error) {
	store, err := postgresStore(m.address, s)
	if err != nil {
		return nil, err
	}
	connection, err := sqltool.NewConnection(store, m.logger)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	return store, work(connection)
}

// postgresStore makes Temporal's driver reach what Berth's does, with the same defaults and PG* variables.
func postgresStore(address string, s postgresSchema) (*config.SQL, error) {
	resolved, err := pq.NewConfig(address)
	if err != nil {
		return nil, err
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the database URL is not a URL") // err would quote the password
	}
	attributes := map[string]string{"sslmode": "require"}
	for key := range parsed.Query() {
		attributes[key] = parsed.Query().Get(key)
	}
	// Temporal escapes these wrongly or not at all in the URL that it builds, but they are safe in its query.
	for key, value := range map[string]string{
		"host": resolved.Host, "port": strconv.Itoa(int(resolved.Port)), "user": resolved.User, "password": resolved.Password,
		"dbname": resolved.Database, "sslmode": string(resolved.SSLMode),
	} {
		if value != "" {
			attributes[key] = value
		}
	}
	if resolved.Database == "" {
		resolved.Database = resolved.User
	}
	return &config.SQL{
		PluginName:        postgresql.PluginNamePGX,
		DatabaseName:      resolved.Database,
		ConnectAddr:       "localhost",
		ConnectProtocol:   "tcp",
		ConnectAttributes: attributes,
		MaxConns:          s.connections,
		MaxIdleConns:      s.connections,
		Connect: func(c *config.SQL) (*sqlx.DB, error) {
			opened, err := session.NewSession(c, &schemaDriver{schema: s.name}, resolver.NewNoopResolver())
			if err != nil {
				return nil, err
			}
			return opened.DB, nil
		},
	}, nil
}

// schemaDriver chooses a schema with a statement, because PgBouncer drops a client that names one as it connects.
type schemaDriver struct {
	driver.PGXDriver
	schema string
}

func (d *schemaDriver) CreateConnection(dsn string) (*sqlx.DB, error) {
	parsed, err := pgx.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	db := stdlib.OpenDB(*parsed, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		// As Temporal's own driver does: its tables hold durations as numbers.
		conn.TypeMap().RegisterDefaultPgType(time.Duration(0), "int8")
		conn.TypeMap().RegisterDefaultPgType(new(time.Duration), "int8")
		_, err := conn.Exec(ctx, "SET search_path = "+d.schema)
		return err
	}))
	if err := db.Ping(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return sqlx.NewDb(db, "pgx"), nil
}
