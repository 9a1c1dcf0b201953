package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func devEnvironment(name string) berthtest.Config {
	return berthtest.Config{"type": "dev-environment", "name": name}.GPUs(1)
}

func TestSSHEntersADevEnvironment(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "ssh", "openssh-client")
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(1)
	// As an editor runs them: without Berth's variables. ssh finds its file by the account, so -F stands in for HOME.
	openSSH := func(program string, args ...string) *exec.Cmd {
		return r.Command(program, append([]string{"-F", r.Path(".ssh", "config"), "-o", "BatchMode=yes"}, args...)...)
	}
	const own, host = "Host other\n  User somebody\n", "bench.main.berth"
	r.Write(".ssh/config", own)
	r.CLI("project", "add", "--name", "main", "--url", r.URL, "--token", r.Token)
	inJob, local := attachFreePort(t), attachFreePort(t)
	config := devEnvironment("bench").With("ide", "cursor").With("env", []string{"WORD=from the run"}).With("working_dir", r.Path("my work")).
		With("init", []string{"echo prepared >note", "echo init is over", "(" + siteCommand(t, r, inJob) + ") &"})
	apply := r.Spawn("apply", r.ClientCommand("apply", "-y", "-f", cliFile(t, r, config)))
	assert.Equal(t, "cursor://vscode-remote/ssh-remote+"+host+r.Path("my%20work"), awaitSaid(t, r, apply, `Cursor, follow: (\S+)\n`))
	awaitSaid(t, r, apply, `init is over\n`)

	for _, name := range []string{host, "bench"} {
		got := r.Exec(openSSH("ssh", name, `echo "$WORD, $BERTH_RUN_NAME, $BERTH_GPUS_NUM"; cat note; exit 4`))
		assert.Equal(t, berthtest.Result{Code: 4, Stdout: "from the run, bench, 1\nprepared\n"}, got, name)
	}
	assert.Equal(t, "given\r\n", r.Output(openSSH("ssh", "-tt", "-o", "SetEnv=EXTRA=given", host, "test -t 0 && echo $EXTRA")))

	// An editor pipes a script to a shell, and then connects to a port that the run never listed.
	editor := openSSH("ssh", "-T", "-L", local+":localhost:"+inJob, host, "sh")
	editor.Stdin = strings.NewReader("sleep 3600\n")
	r.Spawn("editor", editor)
	awaitSiteAt(r, "127.0.0.1:"+local, "1")
	assert.Contains(t, r.Exec(openSSH("ssh", "-W", "127.0.0.2:"+inJob, host)).Stderr, "only to ports on the job's localhost")

	r.Output(openSSH("scp", r.Write("sent", "by scp"), host+":copy"))
	assert.Equal(t, "by scp", r.CLI("exec", "bench", "--", "cat", "copy"))

	apply.Kill()
	r.Restart()
	assert.Equal(t, "prepared\n", r.Output(openSSH("ssh", host, "cat note")), "the entry outlasts the attachment, and the key a restart")
	assert.NotContains(t, r.Output(openSSH("ssh", "-G", "bench")), "proxycommand", "the bare name no longer hides a real host")

	awaitSaid(t, r, r.Spawn("attach", r.ClientCommand("attach", "bench")), "run: ssh "+host)
	text, err := os.ReadFile(r.Path(".ssh", "config"))
	require.NoError(t, err)
	assert.Equal(t, `Include "`+r.Path(".berth", "ssh", "*.conf")+"\"\n\n"+own, string(text))
}

func TestADevEnvironmentStopsWhenUnused(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(2)
	used := devEnvironment("used")
	r.Submit(used)
	r.Reach("used", api.RunRunning)
	shell := r.Spawn("shell", r.ClientCommand("exec", "used", "--", "sh", "-c", "echo inside; sleep 3600"))
	awaitSaid(t, r, shell, "inside")
	r.Apply(used.With("inactivity_duration", "3s"), "-d")

	// By the end of the unused one, the other would be long over if its connection did not count.
	r.Submit(devEnvironment("unused").With("inactivity_duration", "12s"))
	assert.Equal(t, api.ReasonInactivity, r.Reach("unused", api.RunTerminated).Reason)
	require.Equal(t, api.RunRunning, r.Run("used").Status)

	shell.Kill()
	assert.Equal(t, api.ReasonInactivity, r.Reach("used", api.RunTerminated).Reason)
}

func TestADevEnvironmentFailsWithItsInit(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(1)
	got := r.TryCLI("apply", "-y", "-f", cliFile(t, r, devEnvironment("bench").With("init", []string{"echo broken", "(exit 9)", "echo never"})))
	assert.Equal(t, 9, got.Code)
	assert.True(t, strings.HasSuffix(got.Stdout, "broken\n"), got.Stdout)
}
