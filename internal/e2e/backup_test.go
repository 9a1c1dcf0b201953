package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/pgtest"
)

// runDocumented runs the block of docs/operations.md that begins with the comment.
func runDocumented(t *testing.T, r *berthtest.Rig, comment, backupDir string) {
	t.Helper()
	manual, err := os.ReadFile(berthtest.SourcePath(t, "docs/operations.md"))
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(manual), "```sh\n"+comment+"\n")
	require.True(t, found, "docs/operations.md has no block %q", comment)
	script, _, _ := strings.Cut(rest, "```")
	cmd := r.Command("sh", "-ec", script)
	cmd.Dir = backupDir
	cmd.Env = append(cmd.Env, "BERTH_DATA_DIR="+r.DataDir(), "BERTH_DATABASE_URL="+r.Options.DatabaseURL)
	if r.Options.DatabaseURL != "" {
		cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(testkit.Need(t, "initdb", "postgresql"))+":"+os.Getenv("PATH"))
	}
	r.Output(cmd)
}

func TestABackupIsRestoredOnAnotherMachine(t *testing.T) {
	t.Parallel()
	old, backup := berthtest.Start(t, berthtest.Options{}), t.TempDir()
	old.Lab(2)
	old.CLI("secret", "set", "word", "swordfish")
	old.Submit(berthtest.Task("finished", "echo kept | tee model").GPUs(1).With("outputs", []string{"model"}))
	old.Reach("finished", api.RunDone)
	old.Submit(old.HoldTask("running").GPUs(1))
	old.AwaitStarts("running", 1)
	old.Submit(berthtest.Task("waiting", `test "$WORD" = swordfish`).With("env", []string{"WORD=${{ secrets.word }}"}).GPUs(2).Queued())
	old.Reach("waiting", api.RunPending)

	restored := berthtest.New(t, berthtest.Options{})
	restored.Token = old.Token
	if berthtest.OnPostgres() {
		restored.Options.DatabaseURL = pgtest.New(t).Database(t)
		runDocumented(t, old, "# Back up PostgreSQL and the data folder, while berthd runs", backup)
	} else {
		old.Stop()
		runDocumented(t, old, "# Back up SQLite, with berthd stopped", backup)
		old.Start()
	}
	// The host moves on from what the backup knows of it.
	old.Submit(berthtest.Task("later", "true").GPUs(1))
	old.Reach("later", api.RunDone)
	old.Kill()

	runDocumented(t, restored, "# Restore the data folder", backup)
	if berthtest.OnPostgres() {
		runDocumented(t, restored, "# Restore PostgreSQL, into an empty database", backup)
	}
	restored.Start()
	require.Equal(t, "kept\n", restored.Logs("finished"))
	require.Equal(t, map[string]string{"model": "kept\n"}, keptFiles(t, restored, "finished"))
	old.Release("running")
	require.Equal(t, 1, restored.Reach("running", api.RunDone).Attempt)
	require.Equal(t, "held\nreleased\n", restored.Logs("running"))
	restored.Reach("waiting", api.RunDone)
	require.Equal(t, []string{"running"}, old.Starts(""))
}
