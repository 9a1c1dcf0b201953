package host_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
)

func (w *watching) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(data)
}

// exec starts a command, whose code goes in the Exit.
func (r *rig) exec(ctx context.Context, jobID string, request host.ExecRequest) *watching {
	w := &watching{t: r.t, done: make(chan struct{})}
	request.Stdout = w
	go func() {
		defer close(w.done)
		w.exit.Code, w.err = r.Exec(ctx, jobID, request)
	}()
	return w
}

func testExec(t *testing.T, r *rig, job host.Job) {
	job.Commands, job.KeepAlive, job.Env["VALUE"] = []string{"echo up"}, true, hostile
	_, err := r.Exec(r.ctx, job.ID, host.ExecRequest{})
	require.ErrorIs(t, err, host.ErrNotRunning)
	w := r.start(job).await("up")

	var stderr strings.Builder
	exit, out := r.exec(r.ctx, job.ID, host.ExecRequest{
		Command: `[ "$PWD" = "$BERTH_WORKING_DIR" ] && printf %s "$VALUE$MORE"; cat; echo oops >&2; exit 5`,
		Env:     map[string]string{"MORE": "+"}, Stdin: strings.NewReader("input"), Stderr: &stderr,
	}).end()
	require.Equal(t, []string{hostile + "+input", "oops\n"}, []string{out, stderr.String()})
	require.Equal(t, 5, exit.Code)

	ctx, leave := context.WithCancel(r.ctx)
	r.exec(ctx, job.ID, host.ExecRequest{Command: `exec 2>&-; trap 'echo hup >"$DIR/left"; exit' HUP; echo in; ` + forever}).await("in")
	leave()
	eventually(t, "a hang-up", func() bool { return r.read("left") == "hup\n" })

	keys, typist := io.Pipe()
	defer func() { _ = typist.Close() }()
	resize := make(chan host.WindowSize, 1)
	shell := r.exec(r.ctx, job.ID, host.ExecRequest{Stdin: keys, TTY: &host.TTY{Term: "vt100", Size: host.WindowSize{Cols: 99, Rows: 33}, Resize: resize}})
	_, err = io.WriteString(typist, `echo "<$TERM>"; while sleep 0.1; do stty size; done`+"\n")
	require.NoError(t, err)
	shell.await("<vt100>").await("33 99")
	resize <- host.WindowSize{Cols: 111, Rows: 44}
	shell.await("44 111")

	require.NoError(t, r.Stop(r.ctx, job.ID, time.Hour))
	exit, log := w.end()
	require.Equal(t, host.Exit{Code: 130, Stopped: true}, timeless(exit), "an open shell does not hold up a stop")
	require.Equal(t, "up\n", log)
	shell.end()
	_, err = r.Exec(r.ctx, job.ID, host.ExecRequest{})
	require.ErrorIs(t, err, host.ErrNotRunning)
}

func TestExecJoinsAJobAndEndsWithIt(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) { testExec(t, r, r.job()) })
}

// fetch gets a page from a job's port, or else the error's text.
func (r *rig) fetch(jobID string, port int) string {
	client := http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return r.Dial(ctx, jobID, port) },
	}}
	reply, err := client.Get("http://job/page")
	if err != nil {
		return err.Error()
	}
	defer func() { _ = reply.Body.Close() }()
	page, _ := io.ReadAll(reply.Body)
	return string(page)
}

func TestReplicasShareAHostOnAnyPort(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		var jobs []host.Job
		for range 2 {
			job := r.job(`printf %s "$NAME" >page; echo up`, gate, testkit.Need(t, "busybox", "busybox-static")+" httpd -f -p 127.0.0.1:$BERTH_PORT")
			job.Env["NAME"], job.Ports = job.ID, []int{host.AnyPort}
			r.start(job).await("up")
			_, err := r.Dial(r.ctx, job.ID, host.AnyPort)
			require.ErrorIs(t, err, host.ErrPortClosed)
			jobs = append(jobs, job)
		}
		r.open()
		for _, job := range jobs {
			eventually(t, "the page", func() bool { return r.fetch(job.ID, host.AnyPort) == job.ID })
		}
		conn, err := r.Dial(r.ctx, jobs[0].ID, host.AnyPort)
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now()))
		_, err = conn.Read(make([]byte, 1))
		require.ErrorContains(t, err, "timeout")
		require.NoError(t, conn.Close())

		require.NoError(t, r.Clear(r.ctx, nil))
		_, err = r.Dial(r.ctx, jobs[0].ID, host.AnyPort)
		require.ErrorIs(t, err, host.ErrNotRunning)
	})
}

func testUsage(t *testing.T, r *rig, job host.Job) {
	job.Commands = []string{`big=$(head -c 8000000 /dev/zero | tr '\0' x); echo up`, `sh -c 'until [ -e "$DIR/open" ]; do :; done'`}
	w := r.start(job).await("up")
	var usage host.Usage
	for deadline := time.Now().Add(patience); usage.CPUTime < 200*time.Millisecond; time.Sleep(100 * time.Millisecond) {
		var err error
		usage, err = r.Usage(r.ctx, job.ID)
		require.NoError(t, err)
		require.True(t, time.Now().Before(deadline), "%+v", usage)
	}
	require.Less(t, usage.CPUTime, patience)
	require.True(t, usage.MemoryBytes > 8e6 && usage.MemoryBytes < 200e6, usage.MemoryBytes)
	r.open()
	w.end()
	_, err := r.Usage(r.ctx, job.ID)
	require.ErrorIs(t, err, host.ErrNotRunning)
}

func TestUsageCountsTheJobsProcesses(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) { testUsage(t, r, r.job()) })
}
