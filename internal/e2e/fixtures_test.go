package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

// releasesDir has a folder for each release, with its workflows' histories and a data folder.
const releasesDir = "testdata/releases"

// newFixtureRig has SQLite, a local fleet of one block, and the encryption key of every recorded data folder: all zeros.
func newFixtureRig(t *testing.T) *berthtest.Rig {
	r := berthtest.New(t, berthtest.Options{LocalBlocks: 1})
	r.Options.DatabaseURL = ""
	r.Write("data/encryption.key", strings.Repeat("0", 64))
	return r
}

// recordDataFolder leaves a run that has finished, one that is running and two that wait.
func recordDataFolder(t *testing.T, path string) {
	r := newFixtureRig(t)
	r.Start()
	r.CLI("secret", "set", "WORD", "fixture")
	r.AddMember("viewer", api.RoleViewer)
	r.Submit(berthtest.Task("finished", "echo kept"))
	r.Reach("finished", api.RunDone)
	patient := berthtest.Config{"on_events": []string{"no-capacity", "interruption"}, "duration": "off"}
	r.Submit(berthtest.Task("running", `echo "attempt $BERTH_ATTEMPT"`, `[ $BERTH_ATTEMPT = 2 ] || sleep 600`).With("retry", patient).With("priority", 90))
	r.Until("its output", func() bool { return r.Logs("running") != "" })
	r.Write("code/note", "uploaded")
	r.Apply(berthtest.Task("waiting", `[ "$WORD $PLAIN $(cat note)" = "fixture plain uploaded" ]`).With("retry", patient).
		With("env", []string{"WORD=${{ secrets.WORD }}", "PLAIN=plain"}).With("files", []string{"code/note:note"}), "-d")
	r.Submit(berthtest.Task("promoted", "true").With("retry", patient))
	r.Reach("waiting", api.RunPending)
	r.Reach("promoted", api.RunPending)
	r.CLI("priority", "promoted", "50")
	r.Stop()
	writeFixture(t, r, path, packDataFolder(t, r))
}

func packDataFolder(t *testing.T, r *berthtest.Rig) []byte {
	for _, name := range []string{"berth.db", "temporal/main.db", "temporal/visibility.db"} {
		db := storetest.Database{Config: store.Config{SQLitePath: r.Path("data", name)}}.SQL(t)
		_, err := db.Exec(`VACUUM`)
		require.NoError(t, errors.Join(err, db.Close()))
	}
	// Temporal names its index after the database's path. Another name of the same length is as if the folder had been moved.
	here, elsewhere := []byte(r.Dir), bytes.Repeat([]byte("/"), len(r.Dir))
	var archive bytes.Buffer
	packer := tar.NewWriter(&archive)
	require.NoError(t, fs.WalkDir(os.DirFS(r.DataDir()), ".", func(name string, entry fs.DirEntry, err error) error {
		// Credentials are made afresh. A job's process IDs would mean other processes by the time they are read.
		private := []string{"encryption.key", "admin-token", "client.yml", "client.yml.lock", "berthd.lock", "port", "session", "cwd"}
		if err != nil || !entry.Type().IsRegular() || slices.Contains(private, entry.Name()) || strings.Contains(name, "/tls/") {
			return err
		}
		data, err := os.ReadFile(filepath.Join(r.DataDir(), name))
		if err == nil {
			err = packer.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))})
		}
		if err == nil {
			_, err = packer.Write(bytes.ReplaceAll(data, here, elsewhere))
		}
		return err
	}))
	require.NoError(t, packer.Close())
	return archive.Bytes()
}

// writeFixture compresses data, which must say nothing of where it was recorded.
func writeFixture(t *testing.T, r *berthtest.Rig, path string, data []byte) {
	confidences{"the admin's token": r.Token, "the installation's folder": r.Dir, "the repository's folder": berthtest.SourcePath(t, ".")}.absentFrom(t, path, data)
	var packed bytes.Buffer
	packer, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	require.NoError(t, err)
	_, err = packer.Write(data)
	require.NoError(t, errors.Join(err, packer.Close(), os.MkdirAll(filepath.Dir(path), 0o755)))
	require.NoError(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

func unpackDataFolder(t *testing.T, r *berthtest.Rig, path string) {
	packed, err := os.ReadFile(path)
	require.NoError(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	for archive := tar.NewReader(unpacked); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(t, err)
		data, err := io.ReadAll(archive)
		require.NoError(t, err)
		r.Write(filepath.Join("data", header.Name), string(data))
	}
}

func TestTheDataFolderOfEveryReleaseCarriesOn(t *testing.T) {
	t.Parallel()
	releases, err := os.ReadDir(releasesDir)
	require.NoError(t, err)
	require.NotEmpty(t, releases)
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			r := newFixtureRig(t)
			unpackDataFolder(t, r, filepath.Join(releasesDir, release.Name(), "data.tar.gz"))
			r.Start()
			require.Equal(t, "kept\n", r.Logs("finished"))
			require.Contains(t, r.CLI("user", "list"), "viewer")

			// The job that was running is gone, as after a power cut, and its run goes on to another attempt.
			running, promoted, waiting := r.Reach("running", api.RunDone), r.Reach("promoted", api.RunDone), r.Reach("waiting", api.RunDone)
			require.Equal(t, "attempt 2\n", r.Logs("running"))
			require.Equal(t, "attempt 1\n", r.CLI("logs", "running", "--attempt", "1"))
			require.True(t, slices.IsSortedFunc([]api.Run{running, promoted, waiting}, func(a, b api.Run) int {
				return a.Jobs[0].CreatedAt.Compare(b.Jobs[0].CreatedAt)
			}), "the queue's order has changed")
			r.Submit(berthtest.Task("new", "true"))
			r.Reach("new", api.RunDone)
		})
	}
}
