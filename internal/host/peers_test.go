package host_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// gang makes jobs the nodes of one attempt, each at a loopback address of its own, which $NODE0, $NODE1… hold.
func gang(secret string, jobs ...*host.Job) []host.Peer {
	network := fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(250))
	var nodes []host.Peer
	for rank := range jobs {
		nodes = append(nodes, host.Peer{Address: fmt.Sprint(network, rank+1), Port: 12200 + rank})
	}
	for rank, job := range jobs {
		job.Peers = &host.Peers{Secret: []byte(secret), Nodes: nodes, Rank: rank, ListenAddress: nodes[rank].Address, Needed: true}
		job.Env["RANK"] = fmt.Sprint(rank)
		for n, node := range nodes {
			job.Env[fmt.Sprint("NODE", n)] = node.Address
		}
	}
	return nodes
}

func testPeers(t *testing.T, masters, workers *rig, master, worker host.Job) {
	master.Commands = []string{
		`ssh $NODE1 'echo "$RANK $SECRET"; [ "$PWD" = "$BERTH_WORKING_DIR" ] && ssh $NODE0 echo \$RANK'`,
		`echo copied >note; scp -q note $NODE1:; ssh $NODE1 cat note`,
		`ssh $NODE1 'exec 2>/dev/null; trap "sleep 0.3; echo saved >$DIR/saved; exit" INT; echo training; ` + forever + `' 2>/dev/null`,
	}
	worker.Commands, worker.Env["SECRET"] = []string{"sleep 600"}, "the worker's"
	nodes := gang("attempt", &master, &worker)
	first := masters.start(master) // it waits for the other
	second := workers.start(worker)
	first.await("training\n")
	require.NoError(t, workers.Stop(workers.ctx, worker.ID, time.Hour))
	_, log := second.end()
	require.Empty(t, log)
	_, log = first.end()
	require.Equal(t, "1 the worker's\n0\ncopied\ntraining\n", log)
	require.Equal(t, "saved\n", workers.read("saved"))
	for _, node := range nodes {
		_, err := net.Dial("tcp", net.JoinHostPort(node.Address, fmt.Sprint(node.Port)))
		require.Error(t, err, "no sshd outlives its job")
	}
}

func TestPeersRunCommandsInEachOthersJobs(t *testing.T) {
	t.Parallel()
	masters, workers := localRig(t), sshRig(t, sshtest.Config{})
	writeFile(t, workers.server.Home+"/.bashrc", "echo Welcome")
	testPeers(t, masters, workers, masters.job(), workers.job())
	require.Equal(t, []string{".bashrc=echo Welcome"}, tree(t, workers.server.Home))
	requireNowhereIn(t, workers.state, "PRIVATE KEY")
}

// testPeersInContainers lends the test image this machine's OpenSSH, with its libraries.
func testPeersInContainers(t *testing.T, r dockerRig) {
	master, worker := r.job(), r.job()
	for _, job := range []*host.Job{&master, &worker} {
		job.Archives = []host.Archive{archive(t, "/etc/passwd", "content=root:x:0:0::/root:/bin/sh\nsshd:x:99:99::/run/sshd:/bin/false\n")}
		for _, folder := range []string{"/usr", "/lib", "/lib64"} {
			if _, err := os.Stat(folder); err == nil {
				job.Container.Mounts = append(job.Container.Mounts, host.Mount{HostPath: folder, Path: folder})
			}
		}
	}
	testPeers(t, r.rig, r.rig, master, worker)

	bare := r.job("echo ran")
	gang("bare", &bare)
	require.Regexp(t, "^berth: the nodes cannot reach each other.*lacks ssh or sshd.\nran\n$", r.output(bare))
}

func TestAnotherAttemptsKeysOpenNothing(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{})
	require.NoError(t, r.server.Install("ssh", `[ "$1" != elsewhere ] || { echo "untouched: $*"; exit; }; exec `+testkit.Need(t, "ssh", "openssh-client")+` "$@"`))
	master := r.job("ssh elsewhere true", "ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null $NODE1 echo entered")
	worker := r.job("sleep 600")
	gang("first", &master, &worker)
	worker.Peers.Secret = []byte("second")
	r.start(worker)
	exit, log := r.run(master)
	require.Equal(t, 255, exit.Code)
	require.True(t, strings.HasPrefix(log, "untouched: elsewhere true\n"), log)
	require.Contains(t, log, "Permission denied (publickey)")
	require.NoError(t, r.Clear(r.ctx, nil))
	require.NoDirExists(t, filepath.Join(r.state, "jobs", worker.ID, "peers"))
}
