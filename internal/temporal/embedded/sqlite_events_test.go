package embedded

import (
	"context"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/server/common/metrics"
	serversql "go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/resolver"
)

func openOneCommitDB(t *testing.T) *oneCommitDB {
	logger := newLogger(slog.Default())
	stores, err := prepareSQLite(t.Context(), t.TempDir(), logger)
	require.NoError(t, err)
	db, err := serversql.NewSQLDB(sqlplugin.DbKindMain, stores.main, resolver.NewNoopResolver(), logger, metrics.NoopMetricsHandler)
	require.NoError(t, err)
	return db.(*oneCommitDB)
}

// history is one workflow's, with a transaction ID for each batch of events.
type history struct {
	t       *testing.T
	id      primitives.UUID
	batches []int64
}

func (h *history) append(db sqlplugin.HistoryNode) {
	next := int64(len(h.batches) + 1)
	_, err := db.InsertIntoHistoryNode(h.t.Context(), &sqlplugin.HistoryNodeRow{TreeID: h.id, BranchID: h.id, NodeID: next, TxnID: next, Data: []byte("events")})
	assert.NoError(h.t, err)
	h.batches = append(h.batches, next)
}

func (h *history) readFrom(db sqlplugin.HistoryNode) (batches []int64) {
	rows, err := db.RangeSelectFromHistoryNode(h.t.Context(), sqlplugin.HistoryNodeSelectFilter{TreeID: h.id, BranchID: h.id, MaxNodeID: math.MaxInt64, PageSize: 1000})
	assert.NoError(h.t, err)
	for _, row := range rows {
		batches = append(batches, row.TxnID)
	}
	return batches
}

func TestEventsWaitForATransactionOrTheirOwnReader(t *testing.T) {
	db := openOneCommitDB(t)
	written, other := &history{t: t, id: primitives.NewUUID()}, &history{t: t, id: primitives.NewUUID()}
	written.append(db)
	require.Empty(t, other.readFrom(db))
	require.Empty(t, written.readFrom(db.sqliteDB))
	require.Equal(t, written.batches, written.readFrom(db))
	require.Empty(t, db.waiting)
}

func TestACommitStoresAllEventsThatCameBeforeItsTransaction(t *testing.T) {
	db := openOneCommitDB(t)
	var workflows sync.WaitGroup
	for seed := range uint64(8) {
		workflows.Go(func() {
			h, random := &history{t: t, id: primitives.NewUUID()}, rand.New(rand.NewPCG(seed, 0))
			for range 100 {
				h.append(db)
				ctx, cancel := context.WithCancel(t.Context())
				switch tx, err := db.BeginTx(ctx); {
				case !assert.NoError(t, err):
				case random.IntN(4) == 0:
					assert.NoError(t, tx.Rollback())
				case random.IntN(4) == 0:
					cancel()
					assert.Error(t, tx.Commit())
				default:
					assert.NoError(t, tx.Commit())
					assert.Equal(t, h.batches, h.readFrom(db.sqliteDB))
				}
				cancel()
			}
		})
	}
	workflows.Wait()
}
