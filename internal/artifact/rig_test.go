package artifact_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/pgtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestMain(m *testing.M) {
	m.Run()
	pgtest.StopShared()
}

// rig is one run, whose attempts are real jobs on one host.
type rig struct {
	*artifact.Store
	t        *testing.T
	database storetest.Database
	db       *store.Store
	// blobs is the run's folder in the store.
	blobs string
	run   store.Run

	host *host.Host
	// container is nil for direct jobs.
	container *host.Container
	// dir is $DIR to a job.
	dir      string
	attempts int
}

func newRig(t *testing.T, database storetest.Database, target host.Target) *rig {
	pool := host.NewPool(host.Options{})
	r := &rig{t: t, database: database, db: database.Open(t), run: store.Run{ID: store.NewID(), Name: "train"}, host: pool.Host(target), dir: t.TempDir()}
	t.Cleanup(func() {
		require.NoError(t, r.host.Clear(context.Background(), nil))
		for attempt := 1; attempt <= r.attempts; attempt++ {
			require.NoError(t, r.host.Remove(context.Background(), r.jobID(attempt)))
		}
		pool.Close()
	})
	database.Seed(t, storetest.Rows{Runs: []store.Run{r.run}, Instances: []store.Instance{{ID: "lab-0", Fleet: "lab"}}})
	folder := t.TempDir()
	r.blobs = filepath.Join(folder, r.run.ID)
	r.open(artifact.Config{URL: folder, Limit: artifact.DefaultLimit})
	return r
}

func localRig(t *testing.T) *rig {
	return newRig(t, storetest.SQLite(t), host.Target{LocalDir: filepath.Join(t.TempDir(), "it's a folder")})
}

func (r *rig) open(config artifact.Config) {
	opened, err := artifact.Open(r.t.Context(), r.db, config)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = opened.Close() })
	r.Store = opened
}

// everywhere runs a test with GNU's tools and busybox's, and in a container as root and as another user.
func everywhere(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, localRig(t)) })
	t.Run("busybox over ssh, on postgres", func(t *testing.T) {
		server := sshtest.Start(t, sshtest.Config{})
		for _, tool := range []string{"tar", "find", "stat", "cp"} {
			require.NoError(t, server.Install(tool, "exec "+testkit.Need(t, "busybox", "busybox-static")+" "+tool+` "$@"`))
		}
		test(t, newRig(t, storetest.Postgres(t), server.Target()))
	})
	t.Run("containers", func(t *testing.T) {
		daemon := dockertest.Start(t, dockertest.Config{})
		for _, user := range []string{"root", "guest"} {
			t.Run(user, func(t *testing.T) {
				r := containerRig(t, daemon)
				r.container.User = user
				test(t, r)
			})
		}
		left, err := daemon.Containers()
		require.NoError(t, err)
		require.Empty(t, left, "containers go with their jobs' folders")
	})
}

func containerRig(t *testing.T, daemon *dockertest.Daemon) *rig {
	r := newRig(t, storetest.SQLite(t), sshtest.Start(t, sshtest.Config{Env: []string{daemon.Env}}).Target())
	require.NoError(t, os.Chmod(r.dir, 0o777))
	r.container = &host.Container{Image: dockertest.Image, Mounts: []host.Mount{{HostPath: r.dir, Path: "/evidence"}}}
	return r
}

func (r *rig) jobID(attempt int) string { return fmt.Sprint(r.run.ID, "-", attempt) }

// attempt is a job with its row.
type attempt struct {
	*rig
	job host.Job
	row store.Job
}

// next prepares the run's next attempt. Its commands may call `await NAME`, which says that it waits and returns at release.
func (r *rig) next(commands ...string) *attempt {
	r.attempts++
	a := &attempt{rig: r, row: store.Job{ID: r.jobID(r.attempts), RunID: r.run.ID, Attempt: r.attempts, InstanceID: "lab-0", Uncollected: true}}
	await := `await() { true >"$DIR/$1.reached"; until [ -e "$DIR/$1.go" ]; do sleep 0.02; done; }`
	a.job = host.Job{
		ID: a.row.ID, Lease: host.Lease{ID: int64(r.attempts), Blocks: []int{r.attempts}}, Commands: append([]string{await}, commands...),
		Env: map[string]string{"DIR": r.dir}, Container: r.container, KeepsFiles: true,
	}
	if r.container != nil {
		a.job.WorkingDir, a.job.Env["DIR"] = "~/work", "/evidence"
	}
	r.database.Seed(r.t, storetest.Rows{Jobs: []store.Job{a.row}})
	return a
}

func (a *attempt) start() *attempt {
	require.NoError(a.t, a.host.Claim(a.t.Context(), a.job.Lease))
	require.NoError(a.t, a.host.Start(a.t.Context(), a.job))
	return a
}

// end waits for the job to succeed, and returns its log.
func (a *attempt) end() (host.Exit, string) {
	a.t.Helper()
	var log bytes.Buffer
	exit, err := a.host.Watch(a.t.Context(), a.job.ID, 0, host.Observer{Output: func(_ int64, data []byte) error {
		log.Write(data)
		return nil
	}})
	require.NoError(a.t, err)
	require.Zero(a.t, exit.Code, "%s%s", exit.StartError, &log)
	db := a.database.SQL(a.t)
	a.row.FinishedAt = store.Now()
	db.MustExec(db.Rebind(`UPDATE jobs SET finished_at = ? WHERE id = ?`), a.row.FinishedAt, a.row.ID)
	return exit, log.String()
}

// ran is an attempt that has ended.
func (r *rig) ran(commands ...string) *attempt {
	r.t.Helper()
	a := r.next(commands...).start()
	a.end()
	return a
}

func (a *attempt) source() artifact.Source {
	a.t.Helper()
	folder, err := a.host.Folder(a.t.Context(), a.job.ID)
	require.NoError(a.t, err)
	return artifact.Source{Job: a.row, Folder: folder}
}

// outputs reads a tar of them.
func (r *rig) outputs(prefix string) map[string]string {
	r.t.Helper()
	var archive bytes.Buffer
	require.NoError(r.t, r.WriteOutputs(r.t.Context(), &archive, r.run, prefix))
	files := map[string]string{}
	for entries := tar.NewReader(&archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(r.t, err)
		require.Equal(r.t, byte(tar.TypeReg), header.Typeflag)
		content, err := io.ReadAll(entries)
		require.NoError(r.t, err)
		files[header.Name] = string(content)
	}
}

func (r *rig) blobNames(pattern string) []string {
	names, err := filepath.Glob(filepath.Join(r.blobs, pattern))
	require.NoError(r.t, err)
	return names
}
