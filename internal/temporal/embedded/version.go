package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/blang/semver/v4"
	"go.temporal.io/server/common/headers"
)

// recordServerVersion refuses data that a newer server has written, which Temporal itself would open.
func recordServerVersion(ctx context.Context, tx *sql.Tx, table string) error {
	if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS `+table+` (version TEXT NOT NULL)`); err != nil {
		return err
	}
	var recorded string
	err := tx.QueryRowContext(ctx, `SELECT version FROM `+table).Scan(&recorded)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		_, err = tx.ExecContext(ctx, `INSERT INTO `+table+` (version) VALUES ($1)`, headers.ServerVersion)
	case err != nil, recorded == headers.ServerVersion:
	case isNewer(recorded):
		err = fmt.Errorf("the data was written by a newer Berth (Temporal %s, and this one has %s): upgrade berthd", recorded, headers.ServerVersion)
	default:
		_, err = tx.ExecContext(ctx, `UPDATE `+table+` SET version = $1`, headers.ServerVersion)
	}
	return err
}

// isNewer takes a version that it cannot read for a newer one.
func isNewer(recorded string) bool {
	version, err := semver.Parse(recorded)
	return err != nil || version.GT(semver.MustParse(headers.ServerVersion))
}

func inTransaction(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // the cause is what matters
		return err
	}
	return tx.Commit()
}
