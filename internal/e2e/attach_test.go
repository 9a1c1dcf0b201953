package e2e

import (
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func attachFreePort(t *testing.T) string {
	address, err := berthtest.FreeAddress()
	require.NoError(t, err)
	_, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	return port
}

// awaitSaid waits for a process to write something, and returns the pattern's last group.
func awaitSaid(t *testing.T, r *berthtest.Rig, p *berthtest.Process, pattern string) string {
	t.Helper()
	said := regexp.MustCompile(pattern)
	r.Until(pattern, func() bool { return p.Exited() || said.MatchString(p.Log()) })
	found := said.FindStringSubmatch(p.Log())
	require.NotNil(t, found, "it ended without saying %s", pattern)
	return found[len(found)-1]
}

// awaitSiteAt waits until that attempt of the site answers on a local address.
func awaitSiteAt(r *berthtest.Rig, address, attempt string) {
	client := berthtest.NewClient("http://"+address, "")
	defer client.HTTP.CloseIdleConnections()
	r.Until("attempt "+attempt+" at "+address, func() bool {
		var echo siteEcho
		return client.Call("GET", "/", nil, &echo) == nil && echo.Attempt == attempt
	})
}

func TestAttachForwardsPorts(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(2)
	inJob, local, late := attachFreePort(t), attachFreePort(t), attachFreePort(t)
	task := berthtest.Task("board", "echo from the job", siteCommand(t, r, inJob)).With("retry", "always").
		With("ports", []string{local + ":" + inJob, late})
	apply := r.Spawn("apply", r.ClientCommand("apply", "-y", "-f", cliFile(t, r, task)))
	awaitSiteAt(r, "127.0.0.1:"+local, "1")

	// The host is this machine, so a listener on the job's own port would take it from the job.
	awaitSaid(t, r, apply, "port "+late+" is at localhost:"+late+", since the job runs on this machine")
	listener, err := net.Listen("tcp", "127.0.0.1:"+late)
	require.NoError(t, err)
	require.NoError(t, listener.Close())

	attach := r.Spawn("attach", r.ClientCommand("attach", "board"))
	awaitSaid(t, r, attach, "local port "+local+" cannot be used")
	other := "127.0.0.1:" + awaitSaid(t, r, attach, "port "+inJob+` is at localhost:(\d+)\n`)
	awaitSiteAt(r, other, "1")
	reply, err := berthtest.NewClient("http://"+other, "").Do(berthtest.Request{
		Method: "GET", Path: "/", Header: http.Header{"Cookie": {"theirs=kept; berth_session=hush"}},
	})
	require.NoError(t, err)
	assert.Contains(t, string(reply.Body), "theirs=kept; berth_session=xxxx")
	awaitSaid(t, r, attach, "run: ssh board.main.berth")
	attach.Signal(os.Interrupt)
	code, err := attach.Wait()
	require.NoError(t, err)
	assert.Equal(t, 130, code)
	assert.NotContains(t, attach.Log(), "from the job")
	entries, err := os.ReadDir(r.Path(".berth", "ssh"))
	require.NoError(t, err)
	assert.Empty(t, entries, "a task's entries end with the attachment")

	attach = r.Spawn("again", r.ClientCommand("attach", "board", "--logs", "--host", "127.0.0.9", "-p", "*:"+inJob))
	other = awaitSaid(t, r, attach, "port "+inJob+` is at (127\.0\.0\.9\S+)\n`)
	awaitSaid(t, r, attach, "from the job")
	r.Restart()
	awaitSiteAt(r, "127.0.0.1:"+local, "1")
	require.Error(t, berthtest.NewClient("http://"+other, "").Call("POST", "/crash", nil, nil))
	awaitSiteAt(r, "127.0.0.1:"+local, "2")
	awaitSiteAt(r, other, "2")

	r.CLI("stop", "-y", "board")
	r.Until("both to end with the run", func() bool { return apply.Exited() && attach.Exited() })
	cliFails(t, r, "board is terminated", "attach", "board")
	r.Submit(berthtest.Task("brief", "echo all of it").Queued())
	r.Reach("brief", api.RunDone)
	assert.Equal(t, "all of it\n", r.CLI("attach", "--logs", "brief"))

	r.Submit(siteService(t, r, "site", "1"))
	attach = r.Spawn("service", r.ClientCommand("attach", "site", "-p", local+":8000"))
	awaitSaid(t, r, attach, "port 8000 is at")
	awaitSiteAt(r, "127.0.0.1:"+local, "1")
}

func TestExecEntersAJob(t *testing.T) {
	t.Parallel()
	rig := berthtest.Start(t, berthtest.Options{})
	rig.Lab(1, 1)
	owner := rig.AddMember("owner", api.RoleUser)
	owner.Submit(berthtest.Task("train", "sleep 3600").GPUs(1).With("nodes", 2).With("env", berthtest.Config{"WORD": "it's $here"}))
	rig.Until("both ranks", func() bool {
		jobs := rig.Reach("train", api.RunRunning).Jobs
		return len(jobs) == 2 && jobs[0].Status == api.JobRunning && jobs[1].Status == api.JobRunning
	})

	t.Run("commands", func(t *testing.T) {
		r := owner.For(t)
		got := cliTyped(r, "typed\n", "exec", "train", "--job", "1", "--", "sh", "-c", `echo "$WORD $BERTH_NODE_RANK $1"; cat >&2; exit 7`, "sh", "a  $b")
		assert.Equal(t, berthtest.Result{Code: 7, Stdout: "it's $here 1 a  $b\n", Stderr: "typed\n"}, got)
		large := strings.Repeat("\x00\xff\r\n", 1<<20)
		assert.True(t, large == cliTyped(r, large, "exec", "train", "--", "cat").Stdout)
		cliFails(t, r, "no such job", "exec", "train", "--job", "2", "--", "true")
	})

	t.Run("a shell on a terminal", func(t *testing.T) {
		term := cliOnTerminal(t, owner.For(t), "exec", "train")
		term.answer("", "echo one$((1+1))\r")
		term.answer("one2", `until [ "$(stty size)" = '33 111' ]; do sleep 0.1; done; echo two$((1+1)); sleep 3600`+"\r")
		require.NoError(t, pty.Setsize(term.keys, &pty.Winsize{Rows: 33, Cols: 111}))
		term.answer("two2", "\x03")
		term.answer("^C", "exit 5\r")
		assert.Equal(t, 5, term.exitCode())
	})

	t.Run("access", func(t *testing.T) {
		r := rig.For(t)
		colleague := r.AddMember("colleague", api.RoleUser)
		cliFails(t, colleague, "owner", "exec", "train", "--", "true")
		cliFails(t, colleague, "owner", "attach", "train")

		var token api.Token
		r.API("POST", "/api/v1/users/owner/tokens", nil, &token)
		holder := r.User(token.Token)
		shell := r.Spawn("shell", holder.ClientCommand("exec", "train", "--", "sh", "-c", "echo inside; sleep 3600"))
		awaitSaid(t, r, shell, "inside")
		r.API("DELETE", "/api/v1/users/owner/tokens/"+token.ID, nil, nil)
		awaitSaid(t, r, shell, "the connection to train was lost")
		cliFails(t, holder, "does not accept this token", "exec", "train", "--", "true")
		assert.Regexp(t, `owner\s.*run.attach\s+train`, r.CLI("audit"))
	})
}

func TestExecEntersAContainer(t *testing.T) {
	t.Parallel()
	docker := dockertest.Start(t, dockertest.Config{})
	r := berthtest.Start(t, berthtest.Options{})
	r.Apply(berthtest.SSHFleet("lab", sshtest.Start(t, sshtest.Config{Address: "127.0.0.2", Env: []string{docker.Env}})))
	r.Submit(berthtest.Config{
		"type": "dev-environment", "name": "box", "image": dockertest.Image, "user": "guest", "working_dir": "/tmp", "env": []string{"WORD=inside"},
	})
	r.Reach("box", api.RunRunning)
	assert.Equal(t, "inside 1000 /tmp\n", r.CLI("exec", "box", "--", "sh", "-c", `echo $WORD $(id -u) $PWD`))
}
