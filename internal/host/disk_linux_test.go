package host_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// mount mounts until the test ends, or until the function that it returns is called.
func mount(t *testing.T, source, target, kind string, flags uintptr, options string) (unmount func()) {
	require.NoError(t, os.MkdirAll(target, 0o700))
	if err := syscall.Mount(source, target, kind, flags, options); err != nil {
		t.Skipf("mounting needs root: %v", err)
	}
	unmount = func() { _ = syscall.Unmount(target, syscall.MNT_DETACH) } // it may be the second time
	t.Cleanup(unmount)
	return unmount
}

func TestRemovingAJobSparesWhatIsMountedInItsFolder(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		elsewhere := filepath.Join(t.TempDir(), "a larger disk")
		require.NoError(t, os.MkdirAll(filepath.Dir(r.state), 0o700))
		require.NoError(t, os.Mkdir(elsewhere, 0o700))
		require.NoError(t, os.Symlink(elsewhere, r.state))
		job := r.job(`echo precious >"$DIR/data"`)
		job.ID = rand.Text() // the machine's mounts are every test's
		r.output(job)
		folder := filepath.Join(r.state, "jobs", job.ID)
		unmount := mount(t, r.dir, filepath.Join(folder, "work", "data set"), "", syscall.MS_BIND, "")

		require.NoError(t, r.Remove(r.ctx, job.ID))
		require.Equal(t, "precious\n", r.read("data"))
		unmount()
		require.NoError(t, r.Remove(r.ctx, job.ID))
		require.NoDirExists(t, folder)
	})
}

func (r *rig) useSmallDisk(t *testing.T) { mount(t, "tmpfs", r.state, "tmpfs", 0, "size=1m,mode=700") }

// fillDisk makes a job's record end where its last page does, and leaves no other page.
func (r *rig) fillDisk(t *testing.T, jobID string) {
	record, err := os.OpenFile(filepath.Join(r.state, "records", jobID), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	info, err := record.Stat()
	require.NoError(t, err)
	_, err = record.WriteString(strings.Repeat("x", os.Getpagesize()-int(info.Size())-1) + "\n")
	require.NoError(t, err)
	for err == nil {
		err = os.WriteFile(filepath.Join(r.state, rand.Text()), make([]byte, 64<<10), 0o600)
	}
	_, err = record.WriteString("x\n")
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.NoError(t, record.Close())
}

func TestAJobIsStoppedOnAFullDisk(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.useSmallDisk(t)
		job := r.job(program(`trap "echo saved >\"$DIR/checkpoint\"; exit" INT; echo up; ` + forever))
		w := r.start(job).await("up")
		r.fillDisk(t, job.ID)
		require.Error(t, r.Stop(r.ctx, "never-started", 0), "its tombstone cannot be written")
		require.NoError(t, r.Stop(r.ctx, job.ID, time.Hour))
		exit, _ := w.end()
		require.Equal(t, "saved\n", r.read("checkpoint"))
		require.Equal(t, host.Exit{Code: -1, Vanished: true}, timeless(exit))
	})
}

func TestNoContainerIsMadeThatTheRecordCannotName(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{})
	r.useSmallDisk(t)
	// This Docker only notes what it is asked, and holds up the last step before a container is made.
	require.NoError(t, r.server.Install("docker", "DIR='"+r.dir+`'; echo "$1" >>"$DIR/asked"; [ "$1" != network ] || { `+gate+"; exit 1; }"))
	job := r.job("true")
	job.Container = &host.Container{Image: "example:1"}
	w := r.start(job)
	eventually(t, "the last step", func() bool { return strings.Contains(r.read("asked"), "network") })
	r.fillDisk(t, job.ID)
	r.open()
	exit, _ := w.end()
	require.True(t, exit.NeverStarted)
	require.NotContains(t, r.read("asked"), "create")
}
