package host_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func connect(t *testing.T, target host.Target, options host.Options) *host.Host {
	pool := host.NewPool(options)
	t.Cleanup(pool.Close)
	return pool.Host(target)
}

func TestKeysArePinnedThroughAJumpHost(t *testing.T) {
	t.Parallel()
	jump, server := sshtest.Start(t, sshtest.Config{}), sshtest.Start(t, sshtest.Config{Address: "127.0.0.2"})
	target, via := server.Target(), jump.Target()
	target.Jump = &via
	r := newRig(t, target, "")
	facts, err := r.Inspect(r.ctx, owner)
	require.NoError(t, err)
	require.Equal(t, []string{server.HostKey(), jump.HostKey()}, []string{facts.HostKey, facts.JumpHostKey})
	require.Equal(t, server.Home+"\n", r.output(r.job("echo $HOME")))

	pinnedVia := via
	target.HostKey, pinnedVia.HostKey, target.Jump = facts.HostKey, facts.JumpHostKey, &pinnedVia
	pinned := connect(t, target, host.Options{})
	require.NoError(t, pinned.Probe(r.ctx))
	for _, changed := range []*sshtest.Server{server, jump} {
		require.NoError(t, changed.ChangeHostKey())
		err = pinned.Probe(r.ctx)
		require.ErrorIs(t, err, host.ErrHostKeyChanged)
		require.ErrorContains(t, err, changed.Addr())
	}
}

func TestLoginFailuresHaveTheirKind(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Config{})
	other, _ := sshtest.NewKey()
	for _, key := range []string{other, "not a key"} {
		target := server.Target()
		target.PrivateKey = key
		require.ErrorIs(t, connect(t, target, host.Options{}).Probe(t.Context()), host.ErrAuth)
	}
	h := connect(t, server.Target(), host.Options{})
	require.NoError(t, h.Probe(t.Context()))
	require.NoError(t, server.Restart())
	require.NoError(t, h.Probe(t.Context()), "a dead connection in the pool is replaced")
	server.Stop()
	require.ErrorIs(t, h.Probe(t.Context()), host.ErrUnreachable)

	homeless := sshtest.Start(t, sshtest.Config{Env: []string{"HOME=/dev/null"}})
	err := connect(t, homeless.Target(), host.Options{}).Probe(t.Context())
	require.ErrorIs(t, err, host.ErrUnusable)
	require.ErrorContains(t, err, "/dev/null")
}

func TestADroppedConnectionLeavesNoGapOrRepeat(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{})
	relay := sshtest.StartRelay(t, r.server)
	h := connect(t, relay.Target(), host.Options{})
	job := r.job(`n=0; until [ -e "$DIR/open" ]; do seq $((n + 1)) $((n += 500)); sleep 0.02; done`)
	require.NoError(t, h.Start(r.ctx, job))
	log := ""
	for range 4 {
		w := watch(r.ctx, t, h, job.ID, int64(len(log))).await("\n")
		relay.Cut()
		<-w.done
		require.ErrorIs(t, w.err, host.ErrUnreachable)
		log += w.text()
		relay.Restore()
	}
	r.open()
	exit, rest := watch(r.ctx, t, h, job.ID, int64(len(log))).end()
	require.Equal(t, host.Exit{}, timeless(exit))
	lines := strings.Fields(log + rest)
	require.Zero(t, len(lines)%500)
	for i, line := range lines {
		require.Equal(t, fmt.Sprint(i+1), line)
	}
}

func TestAFrozenHostHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{})
	relay := sshtest.StartRelay(t, r.server)
	pool := host.NewPool(host.Options{KeepAlive: time.Second})
	t.Cleanup(pool.Close)
	frozen := pool.Host(relay.Target())
	job := r.job("echo up", gate)
	require.NoError(t, frozen.Start(r.ctx, job))
	w := watch(r.ctx, t, frozen, job.ID, 0).await("up")

	relay.Freeze()
	probe := func() {
		ctx, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, frozen.Probe(ctx), host.ErrUnreachable)
	}
	probe() // on the open connection
	require.NoError(t, pool.Host(r.target).Probe(r.ctx))
	<-w.done
	require.ErrorIs(t, w.err, host.ErrUnreachable)
	require.NoError(t, r.ctx.Err(), "the keep-alive ended the watch")
	probe() // in the handshake

	relay.Restore()
	r.open()
	_, log := watch(r.ctx, t, frozen, job.ID, 0).end()
	require.Equal(t, "up\n", log)
}

func TestMoreJobsThanAConnectionHasSessions(t *testing.T) {
	t.Parallel()
	for sessions, jobs := range map[int]int{10: 24, 2: 5} {
		r := sshRig(t, sshtest.Config{Options: []string{fmt.Sprint("MaxSessions ", sessions)}})
		var watches []*watching
		for range jobs {
			watches = append(watches, r.start(r.job("echo up", "sleep 600")))
		}
		for _, w := range watches {
			w.await("up")
		}
		require.NoError(t, r.Clear(r.ctx, nil))
		for _, w := range watches {
			exit, _ := w.end()
			require.True(t, exit.Stopped)
		}
	}
}

func TestARebootEndsJobsAndFreesTheirBlocks(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{})
	watched, forgotten := r.job("echo up", "sleep 600"), r.job("echo up", "sleep 600")
	r.start(watched).await("up")
	r.start(forgotten).await("up")
	require.NoError(t, r.server.Reboot())

	exit, log := r.run(watched)
	require.Equal(t, host.Exit{Code: -1, Vanished: true}, timeless(exit))
	require.Equal(t, "up\n", log)
	require.NoError(t, r.Claim(r.ctx, host.Lease{ID: 99, Blocks: forgotten.Lease.Blocks}))
}

func TestTalkativeLoginsCorruptNothing(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{GPUs: 1, Options: []string{`ForceCommand printf 'Welcome\nto'; echo hm >&2; eval "$SSH_ORIGINAL_COMMAND"`}})
	facts, err := r.Inspect(r.ctx, owner)
	require.NoError(t, err)
	require.Len(t, facts.GPUs, 1)
	job := r.job("echo up", gate)
	w := r.start(job).await("up")
	var out strings.Builder
	_, err = r.Exec(r.ctx, job.ID, host.ExecRequest{Command: "echo in", Stdout: &out})
	require.NoError(t, err)
	require.Equal(t, "in\n", out.String())
	r.open()
	_, log := w.end()
	require.Equal(t, "up\n", log)
}
