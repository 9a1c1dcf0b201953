package embedded

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/lib/pq"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/temporal/connect"
	"github.com/berth-run/berth/internal/testkit/pgtest"
)

func TestMain(m *testing.M) {
	m.Run()
	pgtest.StopShared()
}

func sqliteConfig(t *testing.T) Config {
	return Config{Dir: filepath.Join(t.TempDir(), "odd name?#%41"), Namespace: "default", Log: slog.Default()}
}

func postgresConfig(t *testing.T) Config {
	return Config{Dir: t.TempDir(), PostgresURL: pgtest.Database(t), Namespace: "default", Log: slog.Default()}
}

func onBothDatabases(t *testing.T, test func(*testing.T, Config)) {
	t.Run("sqlite", func(t *testing.T) { test(t, sqliteConfig(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, postgresConfig(t)) })
}

// running is a server with a client. It is stopped after the test if not before.
type running struct {
	*Server
	client.Client
	stopped bool
}

func start(t *testing.T, c Config) *running {
	t.Helper()
	server, err := Start(t.Context(), c)
	require.NoError(t, err)
	r := &running{Server: server}
	r.Client, err = connect.Dial(t.Context(), server.Endpoint(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { r.stop(t) })
	return r
}

func (r *running) stop(t *testing.T) {
	if !r.stopped {
		r.stopped = true
		r.Close()
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		require.NoError(t, r.Stop(ctx))
	}
}

func echoSignal(ctx workflow.Context) (string, error) {
	var word string
	workflow.GetSignalChannel(ctx, "word").Receive(ctx, &word)
	return word, nil
}

func (r *running) startEcho(t *testing.T) {
	t.Helper()
	_, err := r.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{
		ID: "run/main/echo", TaskQueue: "test",
		TypedSearchAttributes: temporal.NewSearchAttributes(
			temporal.NewSearchAttributeKeyKeyword("BerthProject").ValueSet("main"),
			temporal.NewSearchAttributeKeyInt64("BerthPriority").ValueSet(51)),
	}, echoSignal)
	require.NoError(t, err)
}

func (r *running) finishEcho(t *testing.T) {
	t.Helper()
	w := worker.New(r.Client, "test", worker.Options{})
	w.RegisterWorkflow(echoSignal)
	require.NoError(t, w.Start())
	defer w.Stop()
	require.NoError(t, r.SignalWorkflow(t.Context(), "run/main/echo", "", "word", "kept"))
	var word string
	require.NoError(t, r.GetWorkflow(t.Context(), "run/main/echo", "").Get(t.Context(), &word))
	require.Equal(t, "kept", word)
}

func (r *running) awaitListed(t *testing.T, query string) {
	t.Helper()
	require.Eventually(t, func() bool {
		reply, err := r.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: query})
		return err == nil && reply.Count == 1
	}, time.Minute, 50*time.Millisecond, query)
}

// alter runs statements on the main store of a server that is stopped.
func alter(t *testing.T, c Config, onSQLite, onPostgres string) {
	t.Helper()
	driver, address, statements := "sqlite", "file:"+escapePath(filepath.Join(c.Dir, "main.db")), onSQLite
	if c.PostgresURL != "" {
		driver, address, statements = "postgres", c.PostgresURL, "SET search_path = berth_temporal; "+onPostgres
	}
	db, err := sql.Open(driver, address)
	require.NoError(t, err)
	_, err = db.Exec(statements)
	require.NoError(t, err)
	require.NoError(t, db.Close())
}

func TestAWorkflowSurvivesARestartWithAnUpgrade(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, c Config) {
		first := start(t, c)
		first.startEcho(t)
		first.awaitListed(t, "BerthProject = 'main' AND BerthPriority > 50")
		first.stop(t)

		// This undoes the newest migration, and the database's name is as after a restore elsewhere.
		const undo = `DROP TABLE current_chasm_executions; UPDATE berth_server_version SET version = '1.9.0'; `
		alter(t, c, undo+`UPDATE berth_schema_version SET version = '0.10'`, undo+`UPDATE schema_version SET curr_version = '1.18', db_name = 'other'`)

		second := start(t, c)
		require.Equal(t, first.Endpoint(), second.Endpoint(), "custom workers keep their address and certificate")
		require.NoError(t, connect.EnsureSearchAttributes(t.Context(), second.Client, c.Namespace))
		second.finishEcho(t)
		second.awaitListed(t, "BerthProject = 'main' AND ExecutionStatus = 'Completed'")
		second.stop(t)
		alter(t, c, `SELECT * FROM current_chasm_executions`, `SELECT * FROM current_chasm_executions`)
	})
}

// With concurrent writes to one shard, the loser's error would unload the shard and stall the winner.
func TestRacingStartsOfOneWorkflowAreNoError(t *testing.T) {
	c, log := postgresConfig(t), filepath.Join(t.TempDir(), "log")
	file, err := os.Create(log)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	c.Log = slog.New(slog.NewTextHandler(file, nil))
	server := start(t, c)
	for round := range 10 {
		var racers errgroup.Group
		for range 4 {
			racers.Go(func() error {
				_, err := server.SignalWithStartWorkflow(t.Context(), fmt.Sprint("broker/", round), "word", "x", client.StartWorkflowOptions{TaskQueue: "test"}, echoSignal)
				return err
			})
		}
		require.NoError(t, racers.Wait())
	}
	text, err := os.ReadFile(log)
	require.NoError(t, err)
	require.NotContains(t, string(text), "duplicate key")
}

func TestDataFromANewerServerIsRefused(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, c Config) {
		start(t, c).stop(t)
		const newer = `UPDATE berth_server_version SET version = '1.100.0'`
		alter(t, c, newer, newer)
		_, err := Start(t.Context(), c)
		require.ErrorContains(t, err, "written by a newer Berth (Temporal 1.100.0")
	})
}

func TestASecondServerOnOneDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	c := postgresConfig(t)
	start(t, c)
	c.Dir = t.TempDir()
	_, err := Start(t.Context(), c)
	require.ErrorIs(t, err, errClaimed)
}

func TestTheServerRunsBehindASessionPooler(t *testing.T) {
	r := start(t, Config{Dir: t.TempDir(), PostgresURL: pgtest.Pooled(t), Namespace: "default", Log: slog.Default()})
	r.startEcho(t)
	r.awaitListed(t, "BerthProject = 'main'")
	r.finishEcho(t)
}

func TestTheServerOutlivesARestartOfPostgreSQL(t *testing.T) {
	t.Parallel()
	postgres := pgtest.New(t)
	c := Config{Dir: t.TempDir(), PostgresURL: withPassword(t, postgres.Database(t), "a b+c@/%#"), Namespace: "default", Log: slog.Default()}
	server := start(t, c)
	server.startEcho(t)

	require.NoError(t, postgres.Restart())
	require.Eventually(t, func() bool {
		return server.SignalWorkflow(t.Context(), "run/main/echo", "", "word", "kept") == nil
	}, time.Minute, 100*time.Millisecond)
	server.finishEcho(t)

	db, err := sql.Open("postgres", c.PostgresURL)
	require.NoError(t, err)
	defer func() { _ = db.Close() }()
	require.Eventually(t, func() bool {
		var locks int
		return db.QueryRow(`SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'`).Scan(&locks) == nil && locks == 1
	}, time.Minute, 100*time.Millisecond, "the server claims the database again")
}

func withPassword(t *testing.T, address, password string) string {
	db, err := sql.Open("postgres", address)
	require.NoError(t, err)
	_, err = db.Exec(`ALTER ROLE CURRENT_USER PASSWORD ` + pq.QuoteLiteral(password))
	require.NoError(t, err)
	require.NoError(t, db.Close())
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	parsed.User = url.UserPassword(parsed.User.Username(), password)
	return parsed.String()
}

func TestTheFrontendMovesOnlyWhenItsPortIsTakenAndWasNotAskedFor(t *testing.T) {
	c := Config{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	first, err := frontendAddress(c)
	require.NoError(t, err)
	squatter, err := net.Listen("tcp", first.String())
	require.NoError(t, err)
	defer func() { _ = squatter.Close() }()

	moved, err := frontendAddress(c)
	require.NoError(t, err)
	require.NotEqual(t, first, moved)
	again, err := frontendAddress(c)
	require.NoError(t, err)
	require.Equal(t, moved, again)

	c.Listen = first.String()
	_, err = frontendAddress(c)
	require.ErrorContains(t, err, "address already in use")
}

func TestSQLiteSeeksToTheTimersThatAreDue(t *testing.T) {
	stores, err := prepareSQLite(t.Context(), t.TempDir(), newLogger(slog.Default()))
	require.NoError(t, err)
	db, err := sql.Open("sqlite", "file:"+stores.main.DatabaseName)
	require.NoError(t, err)
	defer func() { _ = db.Close() }()
	var id, parent, unused int
	var plan string
	require.NoError(t, db.QueryRow(`EXPLAIN QUERY PLAN SELECT data FROM timer_tasks WHERE shard_id = ?
		AND ((visibility_timestamp >= ? AND task_id >= ?) OR visibility_timestamp > ?) AND visibility_timestamp < ?
		ORDER BY visibility_timestamp, task_id LIMIT ?`, 1, "a", 0, "a", "b", 100).Scan(&id, &parent, &unused, &plan))
	require.Equal(t, "MULTI-INDEX OR", plan, "only this plan uses the lower bound")
}

func TestAnEmptyCAFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, issueCertificates(dir))
	require.NoError(t, os.Truncate(filepath.Join(dir, "ca.pem"), 0))
	_, err := loadCertificates(dir)
	require.ErrorContains(t, err, "ca.pem is empty")
}
