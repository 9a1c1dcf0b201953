package host_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// bashRig's login has bash as its shell, whichever the account has.
func bashRig(t *testing.T) *rig {
	bash := testkit.Need(t, "bash", "bash")
	return sshRig(t, sshtest.Config{Options: []string{"ForceCommand SHELL=" + bash + " exec " + bash + ` -c "$SSH_ORIGINAL_COMMAND"`}})
}

func TestAJobFindsWhatAnInteractiveLoginDoes(t *testing.T) {
	t.Parallel()
	r := bashRig(t)
	home := r.server.Home
	for _, tool := range []string{"my conda/conda", "my conda/cat", ".local/bin/uv"} {
		writeFile(t, home+"/"+tool, "#!/bin/sh\necho "+tool)
		require.NoError(t, os.Chmod(home+"/"+tool, 0o700))
	}
	writeFile(t, home+"/.bashrc", "case $- in *i*) ;; *) return ;; esac\necho Welcome; read -r answer\n"+`PATH="$HOME/my conda:.:$PATH"`)
	writeFile(t, home+"/.profile", `. ~/.bashrc; PATH=~/.local/bin:$PATH; setsid sleep 600 & echo $! >>~/agents`)
	_, err := r.Inspect(r.ctx, owner)
	require.NoError(t, err)
	require.Equal(t, "my conda/conda\n.local/bin/uv\nthe host's cat\n",
		r.output(r.job("conda", "uv", `echo "the host's cat" | cat`, `case :$PATH: in *:.:*) echo "$PATH"; esac`)))
	agents, err := os.ReadFile(home + "/agents")
	require.NoError(t, err)
	require.Len(t, strings.Fields(string(agents)), 1, "only the inspection logs in that way")
	requireDead(t, string(agents))
}

func TestWhatLoginFilesPrintStaysOutOfExec(t *testing.T) {
	t.Parallel()
	r := bashRig(t)
	writeFile(t, r.server.Home+"/.bashrc", "echo Welcome; printf 'Quota is low' >&2")
	job := r.job("echo up", gate)
	w := r.start(job).await("up")
	var stdout, stderr strings.Builder
	_, err := r.Exec(r.ctx, job.ID, host.ExecRequest{Command: "cat; bash -c 'echo two >&2'", Stdin: strings.NewReader("one"), Stdout: &stdout, Stderr: &stderr})
	require.NoError(t, err)
	r.open()
	_, log := w.end()
	require.Equal(t, []string{"one", "two\n", "up\n"}, []string{stdout.String(), stderr.String(), log})
}

const showLimits = "ulimit -S -n; ulimit -S -l"

func TestSoftLimitsAreRaised(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{Options: []string{
		`ForceCommand ulimit -n 900; ulimit -S -n 200; ulimit -l 48; ulimit -S -l 16; eval "$SSH_ORIGINAL_COMMAND"`,
	}})
	require.Equal(t, "900\n48\n", r.output(r.job(showLimits)))
}

func testContainerLimits(t *testing.T, r dockerRig) {
	require.NoError(t, r.server.Install("docker", `[ "$1" != create ] || { shift; set -- create --ulimit nofile=200:900 --ulimit memlock=16384:49152 "$@"; }
		exec `+testkit.Need(t, "docker", "docker.io")+` "$@"`))
	require.Equal(t, "900\n48\n", r.output(r.job(showLimits)))
}
