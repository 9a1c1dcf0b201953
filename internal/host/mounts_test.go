package host_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// withMounts is a host whose logins see mounts that the rest of the machine, and so Docker, does not.
func withMounts(t *testing.T, r dockerRig, mounts string) dockerRig {
	command := "ForceCommand exec " + testkit.Need(t, "unshare", "util-linux") + ` --mount sh -c '` + mounts + ` && eval "$SSH_ORIGINAL_COMMAND"'`
	r.rig = sshRig(t, sshtest.Config{Env: []string{r.daemon.Env}, Options: []string{command}})
	return r
}

// testStateThatDockerCannotRead stands in for root_squash, which needs an NFS server.
func testStateThatDockerCannotRead(t *testing.T, r dockerRig) {
	r = withMounts(t, r, `mkdir -p ~/.berth && mount --bind `+t.TempDir()+` ~/.berth`)
	require.NoError(t, r.server.Install("docker", "exec "+testkit.Need(t, "docker", "docker.io")+` "$@"`))
	facts, err := r.Inspect(r.ctx, owner)
	require.NoError(t, err)
	require.False(t, facts.Docker)
	require.Regexp(t, "cannot read "+r.state+".*set state_dir", missing(facts)["docker"].Detail)
	checkup, err := r.Check(r.ctx, host.Expected{Docker: true}) // a host that had Docker keeps it, and is checked
	require.NoError(t, err)
	require.Len(t, checkup.Faults, 1)
	require.Contains(t, checkup.Faults[0].Detail, "set state_dir")

	target := r.target
	target.StateDir = t.TempDir()
	r.rig = newRig(t, target, "")
	facts, err = r.Inspect(r.ctx, owner)
	require.NoError(t, err)
	require.True(t, facts.Docker)
	require.Equal(t, "ran\n", r.output(r.job("echo ran")))
}

// testNVIDIAOptions notes and drops the options that need a GPU.
func testNVIDIAOptions(t *testing.T, r dockerRig) {
	dev := t.TempDir()
	for _, node := range []string{"null", "nvidiactl", "nvidia-uvm", "nvidia0", "nvidia5"} {
		writeFile(t, dev+"/"+node, "")
	}
	r = withMounts(t, r, `mount --bind /dev/null `+dev+`/null && mount --rbind `+dev+` /dev`)
	require.NoError(t, r.server.Install("nvidia-smi", `[ "$*" != "-q -i GPU-a" ] || echo '    Minor Number                          : 5'`))
	require.NoError(t, r.server.Install("docker", `for word; do
		shift
		case $option$word in
		--gpus | --device) option=$word ;;
		--gpus* | --device*) echo "$word" >>"$HOME/devices"; option= ;;
		*) set -- "$@" "$word" ;;
		esac
	done
	exec `+testkit.Need(t, "docker", "docker.io")+` "$@"`))
	require.NoError(t, r.daemon.Import("display:test", dockertest.Busybox(t), "ENV NVIDIA_DRIVER_CAPABILITIES=display"))

	// The hook reads the container's own variables, and not those that the job is given later.
	atCreation := func(image string, env map[string]string) string {
		job := r.job("echo up", "sleep 600")
		job.GPUs, job.Env, job.Container.Image = []host.GPU{{Vendor: host.NVIDIA, ID: "GPU-a"}}, env, image
		job.ID += "-nvidia"
		w := r.start(job).await("up")
		container, err := r.daemon.Docker("ps", "-q", "--filter", "label=run.berth.job="+job.ID)
		require.NoError(t, err)
		variables, err := r.daemon.Docker("inspect", "-f", `{{join .Config.Env " "}}`, container)
		require.NoError(t, err)
		require.NoError(t, r.Stop(r.ctx, job.ID, 0))
		w.end()
		return variables + " "
	}
	require.Contains(t, atCreation("display:test", nil), "NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics,video,display ")
	devices, err := os.ReadFile(r.server.Home + "/devices")
	require.NoError(t, err)
	require.ElementsMatch(t, []string{`"device=GPU-a"`, "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia5"}, strings.Fields(string(devices)))
	own := atCreation("display:test", map[string]string{"NVIDIA_DRIVER_CAPABILITIES": "utility", "NVIDIA_DISABLE_REQUIRE": "1", "TOKEN": "private"})
	require.Subset(t, strings.Fields(own), []string{"NVIDIA_DRIVER_CAPABILITIES=utility", "NVIDIA_DISABLE_REQUIRE=1"})
	require.NotContains(t, own, "private")
}
