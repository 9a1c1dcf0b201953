package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/berth-run/berth/internal/sleep"
)

const (
	// claimKey names PostgreSQL's advisory lock. It spells "berth-T".
	claimKey = 0x62657274682d54
	// claimPatience covers the moment that PostgreSQL takes to notice that the last holder was killed.
	claimPatience = 5 * time.Second
	claimRenewal  = 2 * time.Second
)

var errClaimed = errors.New("another berthd runs its embedded Temporal server on this database: " +
	"to run several, give them all one cluster with --temporal-address")

// claim keeps a second embedded server off a PostgreSQL database. Two would take the shards from
// each other over and over, and neither would make progress.
type claim struct {
	db     *sql.DB
	lost   chan error
	cancel context.CancelFunc
}

func claimDatabase(ctx context.Context, address string) (*claim, error) {
	db, err := sql.Open("postgres", address)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // the lock belongs to a session
	c := &claim{db: db, lost: make(chan error, 1)}
	if err := c.take(ctx, claimPatience); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go c.renew(ctx)
	return c, nil
}

// take gets the lock, or finds that this session has it. The keepalives end the session of a machine that vanished.
func (c *claim) take(ctx context.Context, patience time.Duration) error {
	const query = `SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) OR pg_try_advisory_lock($1)
		FROM set_config('tcp_keepalives_idle', '10', false) AS idle,
		     set_config('tcp_keepalives_interval', '5', false) AS pause,
		     set_config('tcp_keepalives_count', '3', false) AS probes`
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		var held bool
		if err := c.db.QueryRowContext(ctx, query, claimKey).Scan(&held); err != nil {
			return fmt.Errorf("lock the database: %w", err)
		}
		if held {
			return nil
		}
	}
	return errClaimed
}

// renew takes the lock again after PostgreSQL restarts. When only the connection broke, the old
// session keeps the lock until its keepalives fail, so it takes longer to conclude that it is another's.
func (c *claim) renew(ctx context.Context) {
	for sleep.For(ctx, claimRenewal) == nil {
		if err := c.take(ctx, time.Minute); errors.Is(err, errClaimed) {
			c.lost <- err
			return
		}
	}
}

func (c *claim) release() {
	if c != nil {
		c.cancel()
		_ = c.db.Close() // the lock goes with the session either way
	}
}
