package sshtest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestKillByEnvReachesAChildThatShowsNoEnvironment(t *testing.T) {
	output, input, err := os.Pipe()
	require.NoError(t, err)
	defer func() { _ = output.Close() }()
	entry := "SSHTEST_HOST=" + t.TempDir()
	parent := exec.Command("/bin/sh", "-c", `env -i /bin/sh -c 'echo started; /bin/sleep 20; :'; :`)
	parent.Env, parent.Stdout = []string{entry}, input
	require.NoError(t, parent.Start())
	require.NoError(t, input.Close())
	lines := bufio.NewReader(output)
	_, err = lines.ReadString('\n')
	require.NoError(t, err)

	KillByEnv(entry)
	require.ErrorContains(t, parent.Wait(), "killed")
	require.NoError(t, output.SetReadDeadline(time.Now().Add(10*time.Second)))
	_, err = lines.ReadByte()
	require.ErrorIs(t, err, io.EOF, "the pipe is open for as long as a descendant lives")
}
