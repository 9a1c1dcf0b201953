package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestHostsAsLabsHaveThem(t *testing.T) {
	t.Parallel()
	onOneBerthd(t, berthtest.Start(t, berthtest.Options{}), map[string]func(*testing.T, *berthtest.Rig){
		"mpirun":                 mpirunReachesBothNodes,
		"the plan's cautions":    planNamesWhatWillNotWork,
		"an alias behind a jump": aliasJoinsAsSSHWouldReachIt,
		"a retry in the home":    retryReusesItsFolderInTheHome,
	})
}

func mpirunReachesBothNodes(t *testing.T, r *berthtest.Rig) {
	mpirun := testkit.Need(t, "mpirun", "openmpi-bin")
	f := newTestFleet(t, r, "mpi")
	network := fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(250))
	for i := range 2 { // Open MPI takes its temporary folder to be one machine's
		f.hosts = append(f.hosts, sshtest.Start(t, sshtest.Config{Address: fmt.Sprint(network, i+1), GPUs: 2, Env: []string{"TMPDIR=" + t.TempDir()}}))
	}
	f.applied()
	f.start(f.HoldTask("mpi-other").GPUs(1).With("instances", []string{"mpi-1"}))
	f.Reach("mpi-other", api.RunRunning)
	f.start(berthtest.Task("mpi-ranks", `[ $BERTH_NODE_RANK = 0 ] || sleep 600`,
		mpirun+` --allow-run-as-root --mca oob_tcp_if_include lo --bind-to none --hostfile "$DSTACK_MPI_HOSTFILE" -n $DSTACK_GPUS_NUM `+
			`sh -c 'echo "rank $OMPI_COMM_WORLD_RANK of $OMPI_COMM_WORLD_SIZE is node $BERTH_NODE_RANK in $HOME with GPU $CUDA_VISIBLE_DEVICES."'`,
	).GPUs(1).With("nodes", 2).With("stop_criteria", "master-done"))
	jobs, log := f.Reach("mpi-ranks", api.RunDone).Jobs, f.Logs("mpi-ranks")
	require.Len(t, jobs, 2)
	for rank, job := range jobs {
		host := int(job.Instance[len("mpi-")] - '0') // which is also its free GPU
		require.Contains(t, log, fmt.Sprintf("rank %[1]d of 2 is node %[1]d in %s with GPU %d.", rank, f.hosts[host].Home, host))
		require.NoDirExists(t, filepath.Join(f.hosts[host].Home, ".ssh"))
	}
	f.Release("mpi-other")
}

func planNamesWhatWillNotWork(t *testing.T, r *berthtest.Rig) {
	busybox, bin := testkit.Need(t, "busybox", "busybox-static"), t.TempDir()
	require.NoError(t, exec.Command(busybox, "--install", "-s", bin).Run())
	f := newTestFleet(t, r, "bare", 0)
	f.hosts = append(f.hosts, sshtest.Start(t, sshtest.Config{Address: f.hosts[0].Address, Env: []string{"PATH=" + bin}}))
	f.applied()
	warnings := func(config berthtest.Config) string {
		var plan api.Plan
		f.API(http.MethodPost, "plan", config.With("fleets", []string{f.name}), &plan)
		return strings.Join(plan.Warnings, "\n")
	}
	gang := berthtest.Task("bare-gang", "mpirun hostname").With("nodes", 2)
	f.Until("the plan to name the shared address", func() bool { return strings.Contains(warnings(gang), "bare-0 and bare-1 both have the address") })
	require.Regexp(t, "cannot reach each other with mpirun.*: bare-1 lacks ssh;", warnings(gang))
	require.Contains(t, warnings(gang.With("image", "trainer").With("user", "guest")), "unless the image has ssh, sshd and an account for guest")
	require.Empty(t, warnings(gang.With("image", "trainer").With("commands", []string{"torchrun train.py --deepspeed ~/.ssh"})))
	require.Empty(t, warnings(gang.With("nodes", 1)))

	sliced := newTestFleet(t, r, "sliced", 0)
	require.NoError(t, sliced.hosts[0].Install("nvidia-smi", `case $1 in
		-L) printf 'GPU 0: NVIDIA A100 (UUID: GPU-a)\n  MIG 3g.20gb Device 0: (UUID: MIG-b)\n  MIG 3g.20gb Device 1: (UUID: MIG-c)\n' ;;
		*uuid,pci*) echo '0, GPU-a, 00000000:10:00.0, NVIDIA A100, 40960, 0' ;;
	esac`))
	f = sliced.applied()
	f.Until("the plan to name the slices", func() bool {
		return strings.Contains(warnings(berthtest.Task("both", "true").With("resources", berthtest.Config{"gpu": berthtest.Config{"name": "A100-MIG-3g.20gb", "count": 2}})), "2 MIG slices of sliced-0")
	})
	require.Empty(t, warnings(berthtest.Task("one", "true").GPUs(1)))
}

func aliasJoinsAsSSHWouldReachIt(t *testing.T, r *berthtest.Rig) {
	keygen := testkit.Need(t, "ssh-keygen", "openssh-client")
	authority, trusted := sshtest.NewKey()
	signed, public := sshtest.NewKey()
	f := newTestFleet(t, r, "alias", 0, 0)
	outer, inner := f.hosts[0], f.hosts[1]
	box := sshtest.Start(t, sshtest.Config{AuthorizedKeys: []string{"cert-authority " + trusted}})
	f.Write(".ssh/signed", signed)
	f.Output(exec.Command(keygen, "-q", "-s", f.Write("authority", authority), "-I", "test", "-n", box.User, f.Write(".ssh/signed.pub", public)))
	entry := func(name string, s *sshtest.Server, key string) string {
		return fmt.Sprintf("Host %s\nHostName %s\nPort %d\nUser %s\nIdentityFile %q\n", name, s.Address, s.Port, s.User, key)
	}
	f.Write(".ssh/config", entry("outer", outer, outer.KeyFile)+entry("inner", inner, inner.KeyFile)+entry("gpubox", box, "~/.ssh/signed")+"ProxyJump outer,inner\n")
	fleet := func(stateDir string) berthtest.Config {
		return berthtest.Config{"type": "fleet", "name": f.name, "ssh_config": berthtest.Config{"hosts": []string{"gpubox"}, "state_dir": stateDir}}
	}
	disk := t.TempDir()
	f.Apply(fleet(disk))
	f.start(berthtest.Task("alias-job", "pwd", f.Gate("alias-job")).With("instances", []berthtest.Config{{"hostname": "gpubox"}}))
	f.awaitOutput("alias-job", disk+"/host/jobs/")
	moved := f.Write("moved.yml", fmt.Sprintf("{type: fleet, name: %s, ssh_config: {hosts: [gpubox], state_dir: ~/moved}}", f.name))
	require.Contains(t, f.TryCLI("apply", "-y", "-f", moved).Stderr, "cannot change the state_dir of alias-0 while run alias-job uses it")
	f.Release("alias-job")
	f.Reach("alias-job", api.RunDone)

	require.NoError(t, outer.ChangeHostKey())
	f.Until("the run to let go", func() bool { return strings.Contains(f.TryCLI("apply", "-y", "-f", moved).Stderr, "host key changed") })
	f.CLI("fleet", "trust", "-y", f.name)
	require.Equal(t, "alias-0", f.awaitInstance(0, api.InstanceIdle).Name)
	require.FileExists(t, filepath.Join(box.Home, "moved/host/owner"))
}

func retryReusesItsFolderInTheHome(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "home", 0).applied()
	home := f.hosts[0].Home
	f.Write("home-code/train", "code\n")
	f.Write(".netrc", "the submitter's\n")
	task := berthtest.Task("home-retry", "cat train ~/.netrc", "echo $TORCH_ELASTIC_SHUTDOWN_TIMEOUT", "echo $BERTH_ATTEMPT >>steps", "[ $BERTH_ATTEMPT = 2 ]").
		With("fleets", []string{f.name}).With("working_dir", "~/work").With("repos", []string{"home-code"}).With("files", []string{"~/.netrc"}).
		With("stop_duration", "20m")
	f.Apply(task.With("retry", berthtest.Config{"on_events": []string{"error"}, "max_attempts": 2}), "-d")
	f.Reach("home-retry", api.RunDone)
	require.Equal(t, "code\nthe submitter's\n1200\n", f.logOf("home-retry", "attempt=2"))
	steps, err := os.ReadFile(filepath.Join(home, "work/steps"))
	require.NoError(t, err)
	require.Equal(t, "1\n2\n", string(steps))
	require.NoFileExists(t, filepath.Join(home, ".netrc"))

	require.NoError(t, os.WriteFile(filepath.Join(home, ".netrc"), []byte("the host's"), 0o600))
	f.Apply(task.With("name", "home-clash"), "-d")
	require.Contains(t, f.Reach("home-clash", api.RunFailed).Message, filepath.Join(home, ".netrc")+" exists, and Berth did not put it there")
}
