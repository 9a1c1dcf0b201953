package store_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func acceptUpload(io.Reader) error { return nil }

func uploadOf(size int) (data []byte, hash string) {
	data = bytes.Repeat([]byte("plain text, "), size/12+1)[:size]
	return data, fmt.Sprintf("%x", sha256.Sum256(data))
}

func hasUpload(t *testing.T, s *store.Store, project, hash string) bool {
	t.Helper()
	found, err := s.KeepUpload(t.Context(), project, hash)
	require.NoError(t, err)
	return found
}

func TestUploadsComeBackAsTheyWentIn(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		for _, size := range []int{0, 1, 512 << 10, 512<<10 + 1, 3 << 19} {
			data, hash := uploadOf(size)
			assert.Equal(t, 3, countSuccesses(3, func(int) bool {
				stored, err := s.PutUpload(t.Context(), "main", hash, bytes.NewReader(data), acceptUpload)
				return assert.NoError(t, err) && stored == int64(size)
			}))
			reader, err := s.OpenUpload(t.Context(), "main", hash)
			require.NoError(t, err)
			read, err := io.ReadAll(reader)
			require.NoError(t, err)
			assert.True(t, bytes.Equal(data, read), "%d bytes", size)

			_, err = s.OpenUpload(t.Context(), "other", hash)
			assert.Equal(t, refusal.NotFound, refusal.KindOf(err))
		}
		var chunks [][]byte
		require.NoError(t, database.SQL(t).Select(&chunks, `SELECT sealed_data FROM upload_chunks`))
		assert.Len(t, chunks, 0+1+1+2+3, "each is stored once")
		assert.False(t, bytes.Contains(bytes.Join(chunks, nil), []byte("plain text")))
	})
}

func TestAFailedUploadLeavesNothing(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, ctx, failure := database.Open(t), t.Context(), errors.New("failed")
		data, hash := uploadOf(1 << 20)

		_, err := s.PutUpload(ctx, "main", hash, io.MultiReader(bytes.NewReader(data), iotest.ErrReader(failure)), acceptUpload)
		assert.ErrorIs(t, err, failure)
		_, err = s.PutUpload(ctx, "main", hash, bytes.NewReader(data[1:]), acceptUpload)
		assert.Equal(t, refusal.Invalid, refusal.KindOf(err))
		_, err = s.PutUpload(ctx, "main", hash, bytes.NewReader(data), func(io.Reader) error {
			assert.False(t, hasUpload(t, s, "main", hash) || hasUpload(t, s, "main", ""), "found before it was checked")
			return failure
		})
		assert.ErrorIs(t, err, failure)

		var rows int
		require.NoError(t, database.SQL(t).Get(&rows, `SELECT (SELECT COUNT(*) FROM uploads) + (SELECT COUNT(*) FROM upload_chunks)`))
		assert.Zero(t, rows)
	})
}

func TestPruningSparesUploadsThatAreInUseOrWereJustAskedFor(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, db, ctx := database.Open(t), database.SQL(t), t.Context()
		var hashes []string
		for size := range 3 {
			data, hash := uploadOf(size + 1)
			_, err := s.PutUpload(ctx, "main", hash, bytes.NewReader(data), acceptUpload)
			require.NoError(t, err)
			hashes = append(hashes, hash)
		}
		inUse, askedFor := hashes[0], hashes[1]
		db.MustExec(`INSERT INTO uploads (id, project, used_at) VALUES ('cut-off-by-a-crash', 'main', 1)`)
		db.MustExec(`UPDATE uploads SET used_at = 1`)
		found, err := s.KeepUpload(ctx, "main", askedFor)
		require.NoError(t, err)
		require.True(t, found)

		require.NoError(t, s.PruneUploads(ctx, store.At(time.Now().Add(-time.Hour)), []string{inUse, ""}))
		var left []string
		require.NoError(t, db.Select(&left, `SELECT sha256 FROM uploads`))
		assert.ElementsMatch(t, []string{inUse, askedFor}, left)
	})
}
