package host_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestLogsAreByteExactForEveryWatcher(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		data := make([]byte, 3<<20)
		_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
		data = append(data, "middle\x1e"...)
		require.NoError(t, os.WriteFile(filepath.Join(r.dir, "data"), data, 0o600))
		job := r.job(`cat "$DIR/data"`, gate, `cat "$DIR/data" >&2`)
		first, second := r.start(job), r.watch(job.ID)
		first.await("middle")
		r.open()
		want := string(data) + string(data)
		for _, w := range []*watching{first, second} {
			_, log := w.end()
			require.True(t, log == want, "got %d bytes of %d", len(log), len(want))
		}
		_, log := watch(r.ctx, t, r.Host, job.ID, int64(len(want)-7)).end()
		require.Equal(t, "middle\x1e", log)
	})
}

func TestAWatchThatEndsLeavesNothingOnTheHost(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		job := r.job("echo up", gate)
		require.NoError(t, r.Start(r.ctx, job))
		followers := func() int { return len(commandLines(filepath.Join(r.state, "jobs", job.ID, "log"))) }
		ctx, cancel := context.WithCancel(r.ctx)
		w := watch(ctx, t, r.Host, job.ID, 0).await("up")
		require.Equal(t, 1, followers())
		cancel()
		<-w.done
		require.ErrorIs(t, w.err, context.Canceled)

		full := errors.New("the database is full")
		_, err := r.Watch(r.ctx, job.ID, 0, host.Observer{Output: func(int64, []byte) error { return full }})
		require.ErrorIs(t, err, full)
		eventually(t, "the followers to go", func() bool { return followers() == 0 })
	})
}

func TestAWatchSurvivesTheLossOfItsOwnProcesses(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	h, job := connect(t, r.target, host.Options{KeepAlive: 50 * time.Millisecond}), r.job("echo up", gate, "echo more", "sleep 600")
	require.NoError(t, h.Start(r.ctx, job))
	w := watch(r.ctx, t, h, job.ID, 0).await("up")
	for pid := range commandLines(filepath.Join(r.state, "jobs", job.ID, "log")) {
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	r.open()
	require.Equal(t, "up\nmore\n", w.await("more\n").text())
}

func TestAJobOutlivesThePoolThatStartedIt(t *testing.T) {
	t.Parallel()
	for _, r := range []*rig{localRig(t), sshRig(t, sshtest.Config{})} {
		job, pool := r.job("echo up", gate, "echo down"), host.NewPool(host.Options{})
		require.NoError(t, pool.Host(r.target).Start(r.ctx, job))
		w := watch(r.ctx, t, pool.Host(r.target), job.ID, 0).await("up")
		pool.Close()
		<-w.done
		require.ErrorIs(t, w.err, host.ErrUnreachable)
		r.open()
		require.Equal(t, "up\ndown\n", r.output(job))
	}
}
