package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/wire"
)

// A broker is named after its project, or after its pool by wire.PoolBroker.

// ErrFenced means that a later broker has recovered the project, or is to.
var ErrFenced = errors.New("a later broker has taken over the project")

// rowOf says where a broker's epoch is kept.
func rowOf(broker string) (table, name string) {
	if pool := wire.PoolOf(broker); pool != "" {
		return "pools", pool
	}
	return "projects", broker
}

// BrokerOf names the broker that serves a project. Given a pool's broker, it returns that.
func (s *Store) BrokerOf(ctx context.Context, project string) (string, error) {
	return brokerOf(project, func(into *string, query string) error { return s.get(ctx, into, query, project) })
}

func brokerOf(project string, get func(into *string, query string) error) (string, error) {
	var pool string
	if err := get(&pool, `SELECT pool FROM projects WHERE name = ?`); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return "", err
	}
	if pool == "" {
		return project, nil
	}
	return wire.PoolBroker(pool), nil
}

// Brokers names every broker that should be running, in order.
func (s *Store) Brokers(ctx context.Context) ([]string, error) {
	var names []string
	err := s.list(ctx, &names, `SELECT DISTINCT CASE WHEN pool = '' THEN name ELSE ? || pool END AS broker FROM projects ORDER BY broker`, wire.PoolBroker(""))
	return names, err
}

// servedBy selects projects, given a broker's name and that of its pool.
const servedBy = `(pool = '' AND name = ? OR pool <> '' AND pool = ?)`

// CheckEpoch returns ErrFenced for a broker that has been shut out.
func (s *Store) CheckEpoch(ctx context.Context, broker wire.BrokerEpoch) error {
	return checkEpoch(broker, func(into *int64, query, name string) error { return s.get(ctx, into, query, name) })
}

// checkEpoch holds off BeginEpoch until the transaction ends, so that a new broker sees all that an old one wrote.
func (t *tx) checkEpoch(broker wire.BrokerEpoch) error {
	return checkEpoch(broker, func(into *int64, query, name string) error { return t.get(into, t.forShare(query), name) })
}

func checkEpoch(broker wire.BrokerEpoch, get func(into *int64, query, name string) error) error {
	var epoch int64
	table, name := rowOf(broker.Project)
	if err := get(&epoch, `SELECT broker_epoch FROM `+table+` WHERE name = ?`, name); err != nil {
		return fmt.Errorf("read the epoch of %s: %w", broker.Project, err)
	}
	if epoch != broker.Epoch {
		return ErrFenced
	}
	return nil
}

// BeginEpoch shuts out the writes of earlier brokers, and returns the epoch now in force. It refuses a broker that serves no project.
func (s *Store) BeginEpoch(ctx context.Context, broker wire.BrokerEpoch) (epoch int64, err error) {
	var serves bool
	err = s.write(ctx, func(t *tx) error {
		table, name := rowOf(broker.Project)
		err := t.get(&epoch, `UPDATE `+table+` SET broker_stale = FALSE, broker_epoch = CASE WHEN broker_epoch < ? THEN ? ELSE broker_epoch END
			WHERE name = ? RETURNING broker_epoch`, broker.Epoch, broker.Epoch, name)
		if err != nil {
			return err
		}
		return t.get(&serves, `SELECT EXISTS (SELECT 1 FROM projects WHERE `+servedBy+`)`, broker.Project, wire.PoolOf(broker.Project))
	})
	if errors.Is(err, sql.ErrNoRows) || err == nil && !serves {
		return 0, refusal.New(refusal.NotFound, "the broker of %s has no project to serve", broker.Project)
	}
	return epoch, err
}

// outdate shuts a broker out, and notes that it must recover. It waits for that broker's writes, so what follows sees them all.
func (t *tx) outdate(broker string) error {
	table, name := rowOf(broker)
	return t.exec(`UPDATE `+table+` SET broker_epoch = broker_epoch + 1, broker_stale = TRUE WHERE name = ?`, name)
}

// outdateBrokerOf follows a write to the project's row, which keeps the project in its pool meanwhile.
func (t *tx) outdateBrokerOf(project string) error {
	broker, err := brokerOf(project, func(into *string, query string) error { return t.get(into, query, project) })
	if err != nil {
		return err
	}
	t.touch(RunsTopic(project))
	return t.outdate(broker)
}

// StaleBrokers names those that have been shut out, and have no successor yet.
func (s *Store) StaleBrokers(ctx context.Context) ([]string, error) {
	var names []string
	err := s.list(ctx, &names, `SELECT name FROM projects WHERE broker_stale UNION ALL SELECT ? || name FROM pools WHERE broker_stale`, wire.PoolBroker(""))
	return names, err
}
