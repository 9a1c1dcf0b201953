package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/hex"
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
	"github.com/berth-run/berth/internal/testkit/pgtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

// releasesDir has a folder for each release, with its workflows' histories and a data folder.
const releasesDir = "testdata/releases"

// database is one that a release's data is recorded on.
type database struct {
	postgres bool
	// archive holds the data folder. On PostgreSQL, that has the database in it as dumpName.
	archive string
}

const dumpName = "database.sql"

var databases = []database{{archive: "data.tar.gz"}, {postgres: true, archive: "data-postgres.tar.gz"}}

// newFixtureRig has a local fleet of one block, and the encryption key of every recorded data folder: all zeros.
func newFixtureRig(t *testing.T, db database) *berthtest.Rig {
	r := berthtest.New(t, berthtest.Options{LocalBlocks: 1})
	if r.Options.DatabaseURL = ""; db.postgres {
		r.Options.DatabaseURL = pgtest.Database(t)
	}
	r.Write("data/encryption.key", strings.Repeat("0", 64))
	return r
}

// runPostgres runs one of PostgreSQL's programs on the rig's database, with the dump as its file.
func runPostgres(t *testing.T, r *berthtest.Rig, program string, args ...string) {
	r.Output(r.Command(pgtest.Program(t, program), append(args, "--file", r.Path("data", dumpName), "--dbname", r.Options.DatabaseURL)...))
}

// recordDataFolder leaves runs that have finished, one that is running and some that wait.
func recordDataFolder(t *testing.T, dir string, db database) {
	r := newFixtureRig(t, db)
	r.Start()
	r.CLI("secret", "set", "WORD", "fixture")
	r.AddMember("viewer", api.RoleViewer)
	r.Submit(berthtest.Task("finished", "echo kept"))
	r.Reach("finished", api.RunDone)
	leaveKeptFiles(r)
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
	leaveExperiments(r)
	r.Stop()
	if db.postgres {
		runPostgres(t, r, "pg_dump", "--no-owner")
	} else {
		vacuum(t, r)
	}
	writeFixture(t, r, filepath.Join(dir, db.archive), packDataFolder(t, r))
}

func vacuum(t *testing.T, r *berthtest.Rig) {
	for _, name := range []string{"berth.db", "temporal/main.db", "temporal/visibility.db"} {
		db := storetest.Database{Config: store.Config{SQLitePath: r.Path("data", name)}}.SQL(t)
		_, err := db.Exec(`VACUUM`)
		require.NoError(t, errors.Join(err, db.Close()))
	}
}

func packDataFolder(t *testing.T, r *berthtest.Rig) []byte {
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
			data = bytes.ReplaceAll(data, hex.AppendEncode(nil, here), hex.AppendEncode(nil, elsewhere)) // as a dump has binary data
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
		for _, db := range databases {
			t.Run(release.Name()+"/"+db.archive, func(t *testing.T) {
				r := newFixtureRig(t, db)
				unpackDataFolder(t, r, filepath.Join(releasesDir, release.Name(), db.archive))
				if db.postgres {
					runPostgres(t, r, "psql", "--quiet", "--set", "ON_ERROR_STOP=1")
				}
				if carryOn(t, r); release.Name() != firstRelease {
					carryExperimentsOn(t, r)
				}
			})
		}
	}
}

func carryOn(t *testing.T, r *berthtest.Rig) {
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

	// A broker of this release is kept at the next start.
	temporal := r.Temporal()
	broker := describeWorkflow(t, temporal, mainBroker).GetExecution().GetRunId()
	r.Restart()
	r.Submit(berthtest.Task("new", "true").Queued())
	r.Reach("new", api.RunDone)
	require.Equal(t, broker, describeWorkflow(t, temporal, mainBroker).GetExecution().GetRunId())
}
