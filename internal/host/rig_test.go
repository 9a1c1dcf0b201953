package host_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

const patience = 90 * time.Second

var owner = host.Owner{Installation: "test", Fleet: "main/lab", Instance: "first"}

// rig is a host under test.
type rig struct {
	*host.Host
	t      testing.TB
	ctx    context.Context
	target host.Target
	server *sshtest.Server // nil for the local machine
	state  string          // the host's state folder
	dir    string          // for jobs to leave evidence in, as $DIR
	bin    string          // all of the PATH, on a busybox host
	serial atomic.Int64
}

func newRig(t testing.TB, target host.Target, state string) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	r := &rig{t: t, ctx: ctx, target: target, state: state, dir: t.TempDir()}
	pool := host.NewPool(host.Options{})
	r.Host = pool.Host(target)
	t.Cleanup(func() {
		if target.LocalDir != "" {
			require.NoError(t, r.Clear(context.WithoutCancel(ctx), nil))
		}
		cancel()
		pool.Close()
	})
	return r
}

func localRig(t testing.TB) *rig {
	state := filepath.Join(t.TempDir(), "it's a folder")
	return newRig(t, host.Target{LocalDir: state}, state)
}

func sshRig(t testing.TB, config sshtest.Config) *rig {
	server := sshtest.Start(t, config)
	r := newRig(t, server.Target(), filepath.Join(server.Home, ".berth", "host"))
	r.server = server
	return r
}

// busyboxRig has nothing but busybox, as a rented container may.
func busyboxRig(t testing.TB) *rig {
	busybox, bin := testkit.Need(t, "busybox", "busybox-static"), t.TempDir()
	for tool := range strings.FieldsSeq("sh cat tail grep sed tr sleep mkdir mkfifo rm env tar gzip setsid uname stat df nproc " +
		"find cp ls mv touch chmod head seq date true timeout wc dd stty awk sha256sum xargs readlink ln rmdir od") {
		require.NoError(t, os.Symlink(busybox, filepath.Join(bin, tool)))
	}
	r := sshRig(t, sshtest.Config{Env: []string{"PATH=" + bin}})
	r.bin = bin
	r.UseShell(filepath.Join(bin, "sh"))
	return r
}

// everywhere runs a test on each kind of host, and with each shell that /bin/sh may be.
func everywhere(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *rig{
		"local":   localRig,
		"ssh":     func(t testing.TB) *rig { return sshRig(t, sshtest.Config{}) },
		"busybox": busyboxRig,
		"bash": func(t testing.TB) *rig {
			r, sh := localRig(t), filepath.Join(t.TempDir(), "sh")
			require.NoError(t, os.Symlink(testkit.Need(t, "bash", "bash"), sh))
			r.UseShell(sh)
			return r
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

// job returns one with a block of its own, claimed.
func (r *rig) job(commands ...string) host.Job {
	n := r.serial.Add(1)
	lease := host.Lease{ID: n, Blocks: []int{int(n)}}
	require.NoError(r.t, r.Claim(r.ctx, lease))
	return host.Job{ID: fmt.Sprint("job-", n), Lease: lease, Commands: commands, Env: map[string]string{"DIR": r.dir}}
}

// watching is a Watch in progress.
type watching struct {
	t      testing.TB
	done   chan struct{}
	exit   host.Exit
	err    error
	starts atomic.Int32

	mu  sync.Mutex
	log bytes.Buffer
}

func watch(ctx context.Context, t testing.TB, h *host.Host, jobID string, from int64) *watching {
	w := &watching{t: t, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.exit, w.err = h.Watch(ctx, jobID, from, host.Observer{
			Started: func(time.Time) error {
				w.starts.Add(1)
				return nil
			},
			Output: func(offset int64, data []byte) error {
				w.mu.Lock()
				defer w.mu.Unlock()
				if want := from + int64(w.log.Len()); offset != want {
					return fmt.Errorf("output at offset %d, not %d", offset, want)
				}
				w.log.Write(data)
				return nil
			},
		})
	}()
	return w
}

func (r *rig) watch(jobID string) *watching { return watch(r.ctx, r.t, r.Host, jobID, 0) }

func (r *rig) start(job host.Job) *watching {
	r.t.Helper()
	require.NoError(r.t, r.Start(r.ctx, job))
	return r.watch(job.ID)
}

func (r *rig) run(job host.Job) (host.Exit, string) {
	r.t.Helper()
	return r.start(job).end()
}

// output runs a job that must succeed.
func (r *rig) output(job host.Job) string {
	r.t.Helper()
	exit, log := r.run(job)
	require.Equal(r.t, host.Exit{}, timeless(exit), log)
	return log
}

func (w *watching) text() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

func (w *watching) await(text string) *watching {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(w.text(), text); {
		select {
		case <-w.done:
			require.Contains(w.t, w.text(), text, "ended with %+v, %v", w.exit, w.err)
		case <-time.After(5 * time.Millisecond):
			require.True(w.t, time.Now().Before(deadline), "waiting for %q in %q", text, w.text())
		}
	}
	return w
}

func (w *watching) end() (host.Exit, string) {
	w.t.Helper()
	<-w.done
	require.NoError(w.t, w.err, w.text())
	return w.exit, w.text()
}

func timeless(exit host.Exit) host.Exit {
	exit.StartedAt, exit.EndedAt = time.Time{}, time.Time{}
	return exit
}

// gate is a command that waits for open.
const gate = `until [ -e "$DIR/open" ]; do sleep 0.05; done`

func (r *rig) open() { require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, "open"), nil, 0o600)) }

func (r *rig) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(data)
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 10*time.Millisecond, what)
}

// procStat gives the fields after a process's name, or none if it is dead.
func procStat(pid string) []string {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) == 0 || fields[0] == "Z" {
		return nil
	}
	return fields
}

// commandLines finds the processes whose arguments contain text.
func commandLines(text string) map[int]string {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	lines := map[int]string{}
	for _, file := range files {
		if data, _ := os.ReadFile(file); strings.Contains(string(data), text) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			lines[pid] = string(data)
		}
	}
	return lines
}
