package artifact_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAFolderThatCannotBeDeletedKeepsNoOtherInTheStore(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	require.NoError(t, os.Mkdir(r.blobs, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(r.blobs, "blob"), nil, 0o600))
	db := r.database.SQL(t)
	tooLong := strings.Repeat("0", 300) // for any file system, even to root
	db.MustExec(`INSERT INTO blob_owners (run_id) VALUES (?), (?)`, tooLong, r.run.ID)
	db.MustExec(`UPDATE runs SET finished_at = 1, deleted = TRUE`)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go r.PurgeDeleted(ctx)
	require.Eventually(t, func() bool {
		left, err := r.db.DeletedBlobOwners(ctx, 10)
		return err == nil && len(left) == 1 && left[0] == tooLong
	}, 10*time.Second, 20*time.Millisecond)
	require.NoDirExists(t, r.blobs)
}
