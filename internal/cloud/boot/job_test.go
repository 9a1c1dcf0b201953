package boot

import (
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestAJobSeesTheImagesEnvironment(t *testing.T) {
	testkit.Need(t, "sshd", "openssh-server")
	private, public := sshtest.NewKey()
	address, dir := startScript(t, []string{"/bin/sh"}, KeyVariable+"="+public, "FROM_IMAGE=cuda")
	require.NoError(t, awaitLogin(t, address, private).Close())

	// The job's files must not land in the real home.
	env, err := os.OpenFile(filepath.Join(dir, "env"), os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = fmt.Fprintf(env, "export HOME=%q\n", t.TempDir())
	require.NoError(t, err)
	require.NoError(t, env.Close())

	me, err := user.Current()
	require.NoError(t, err)
	hostname, portText, err := net.SplitHostPort(address)
	require.NoError(t, err)
	port, err := strconv.Atoi(portText)
	require.NoError(t, err)
	pool := host.NewPool(host.Options{})
	defer pool.Close()
	target := host.Target{Hostname: hostname, Port: port, User: me.Username, PrivateKey: private}
	facts, err := pool.Host(target).Inspect(t.Context(), host.Owner{Installation: "installation-1", Fleet: "cloud"})
	require.NoError(t, err)
	target.HostKey = facts.HostKey

	machine, log := pool.Host(target), ""
	job := host.Job{ID: "job-1", Lease: host.Lease{ID: 1, Blocks: []int{0}}, Commands: []string{`echo "$FROM_IMAGE $PATH"`}}
	require.NoError(t, machine.Claim(t.Context(), job.Lease))
	require.NoError(t, machine.Start(t.Context(), job))
	_, err = machine.Watch(t.Context(), job.ID, 0, host.Observer{
		Started: func(time.Time) error { return nil },
		Output: func(_ int64, data []byte) error {
			log += string(data)
			return nil
		},
	})
	require.NoError(t, err)
	require.Contains(t, log, "cuda /opt/image/bin:")
}
