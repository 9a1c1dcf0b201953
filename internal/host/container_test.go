package host_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// dockerRig is a host behind sshd with a daemon that it shares with other tests.
type dockerRig struct {
	*rig
	daemon *dockertest.Daemon
}

func newDockerRig(t *testing.T, daemon *dockertest.Daemon) dockerRig {
	r := sshRig(t, sshtest.Config{Env: []string{daemon.Env}})
	require.NoError(t, r.server.Install("docker", "exec "+testkit.Need(t, "docker", "docker.io")+` "$@"`))
	return dockerRig{r, daemon}
}

// job has the rig's folder mounted at $DIR.
func (r dockerRig) job(commands ...string) host.Job {
	job := r.rig.job(commands...)
	job.Container = &host.Container{Image: dockertest.Image, Mounts: []host.Mount{{HostPath: r.dir, Path: r.dir}}}
	return job
}

func TestContainers(t *testing.T) {
	t.Parallel()
	daemon := dockertest.Start(t, dockertest.Config{})
	t.Cleanup(func() {
		left, err := daemon.Containers()
		require.NoError(t, err)
		require.Empty(t, left, "containers are removed")
	})
	for name, test := range map[string]func(*testing.T, dockerRig){
		"checkpoint":  func(t *testing.T, r dockerRig) { testCheckpoint(t, r.rig, r.job()) },
		"escalation":  func(t *testing.T, r dockerRig) { testEscalation(t, r.rig, r.job()) },
		"background":  func(t *testing.T, r dockerRig) { testBackground(t, r.rig, r.job()) },
		"volumes":     testUploadsInVolumes,
		"limits":      testContainerLimits,
		"state":       testStateThatDockerCannotRead,
		"nvidia":      testNVIDIAOptions,
		"peers":       testPeersInContainers,
		"exec":        func(t *testing.T, r dockerRig) { testExec(t, r.rig, r.job()) },
		"usage":       func(t *testing.T, r dockerRig) { testUsage(t, r.rig, r.job()) },
		"resume":      testResume,
		"options":     testContainerOptions,
		"entrypoints": testEntrypoints,
		"failures":    testContainerFailures,
		"pulls":       testPulls,
		"prefetch":    testPrefetch,
		"moving tag":  testPrefetchOfAMovingTag,
		"turns":       testPrefetchTakesTurns,
		"room":        testPrefetchLeavesRoom,
		"tools":       testPythonAndNestedDocker,
		"reboot":      testContainerAfterReboot,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newDockerRig(t, daemon))
		})
	}
}

// testResume has a task with files, a secret and a volume checkpoint, get interrupted, and resume.
func testResume(t *testing.T, r dockerRig) {
	const secret = "s3cret-of-the-resume-test"
	train := `at=$(cat "$DIR/step" 2>/dev/null); echo "from ${at:-0} with ${#TOKEN}"; [ -z "$at" ] || exit 0
		trap 'echo 42 >"$DIR/step"; exit 1' INT; echo training; ` + forever
	attempt := func() host.Job {
		job := r.job("sh train.sh 2>/dev/null")
		job.Env["TOKEN"], job.Archives = secret, []host.Archive{archive(t, ".", "content/train.sh="+train)}
		job.Archives[0].IsRepo = true
		return job
	}
	job := attempt()
	w := r.start(job).await("training")
	record, err := os.ReadFile(filepath.Join(r.state, "records", job.ID))
	require.NoError(t, err)
	_, name, _ := strings.Cut(string(record), "\ncontainer ")
	details, err := r.daemon.Docker("inspect", strings.Fields(name)[0])
	require.NoError(t, err)
	require.NotContains(t, details, secret)
	require.Empty(t, commandLines(secret))
	requireNowhereIn(t, r.state, secret)
	require.NoError(t, r.Stop(r.ctx, job.ID, time.Hour))
	exit, log := w.end()
	require.True(t, exit.Stopped)
	require.Equal(t, "from 0 with 25\ntraining\n", log)
	require.Equal(t, "from 42 with 25\n", r.output(attempt()))
}

func testContainerOptions(t *testing.T, r dockerRig) {
	facts, err := r.Inspect(r.ctx, owner)
	require.NoError(t, err)
	require.True(t, facts.Docker && !facts.DockerBridge, facts)

	job := r.job("id -un; pwd >&2", `cat note "$BERTH_MPI_HOSTFILE"; echo >>note`, `printf %s "$VALUE"`, "df -k /dev/shm | grep -c 131072",
		"cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes cpu.max cpu/cpu.cfs_quota_us 2>/dev/null | cut -d' ' -f1",
		`ls -d /opt/*`, "exit 9")
	job.WorkingDir, job.Hostfile, job.Env["VALUE"] = "~/work", "10.0.0.1 slots=1\n", hostile
	job.Archives = []host.Archive{archive(t, "note", "content=noted\n")}
	job.Container = &host.Container{
		Image: dockertest.Image, User: "guest", ShmBytes: 128 << 20, MemoryBytes: 256 << 20, CPUs: 0.5,
		Mounts: []host.Mount{
			{HostPath: r.dir + "/made", Path: "/opt/made"},
			{HostPath: r.dir + `/a:b,"c`, Path: "/opt/odd"},
		},
	}
	exit, log := r.run(job)
	require.Equal(t, "guest\n/home/guest/work\nnoted\n10.0.0.1 slots=1\n"+hostile+"1\n268435456\n50000\n/opt/made\n/opt/odd\n", log)
	require.Equal(t, host.Exit{Code: 9}, timeless(exit))

	job = r.job("dd if=/dev/zero of=/dev/null bs=200M count=1")
	job.Container.MemoryBytes = 32 << 20
	exit, _ = r.run(job)
	require.Equal(t, 137, exit.Code)
}

func testEntrypoints(t *testing.T, r dockerRig) {
	require.Equal(t, "default command\n", r.output(r.job()))
	job := r.job("it's $HOME", "b c")
	job.Container.Entrypoint = []string{"printf", "<%s>"}
	require.Equal(t, "<it's $HOME><b c>", r.output(job))

	require.NoError(t, r.daemon.Import("shell-less:test", dockertest.Busybox(t, "sh"), `ENTRYPOINT ["ash", "-c"]`, `CMD ["echo '$A' $A"]`))
	job = r.job()
	job.Env["A"], job.Container.Image, job.Container.EnvIsPublic = "public", "shell-less:test", true
	require.True(t, strings.HasSuffix(r.output(job), "$A public\n"))
	job = r.job()
	job.Container.Image = "shell-less:test"
	exit, _ := r.run(job)
	require.Contains(t, exit.StartError, "no /bin/sh, which is needed to keep secrets")
}

func testContainerFailures(t *testing.T, r dockerRig) {
	for want, change := range map[string]func(*host.Job){
		"unable to find user nobody-here": func(j *host.Job) { j.Container.User = "nobody-here" },
		"Docker has no bridge":            func(j *host.Job) { j.Confined = true },
		"no shell named zsh":              func(j *host.Job) { j.Shell = "zsh" },
		"cannot create the container":     func(j *host.Job) { j.Container.MemoryBytes = 1 },
	} {
		job := r.job("echo ran")
		change(&job)
		exit, log := r.run(job)
		require.Contains(t, exit.StartError, want, log)
		require.Equal(t, host.Exit{Code: -1, NeverStarted: true, StartError: exit.StartError}, timeless(exit))
	}
}

func testPulls(t *testing.T, r dockerRig) {
	const password = "pass'word of the pull test"
	registry := dockertest.StartRegistry(t, "puller", password)
	pull := func(image, password string) host.Job {
		job := r.job("echo ran")
		job.Container.Image, job.Container.RegistryAuth = image, &host.RegistryAuth{Username: "puller", Password: password}
		return job
	}
	exit, _ := r.run(pull(registry.Image, "wrong"))
	require.Regexp(t, "cannot pull .*(unauthorized|Unauthorized)", exit.StartError)
	exit, _ = r.run(pull(registry.Address+"/absent:1", password))
	require.Regexp(t, "cannot pull .*(manifest unknown|not found)", exit.StartError)
	require.Regexp(t, "(?s)Pull complete.*\nran\n$", r.output(pull(registry.Image, password)))

	job := pull(registry.StalledImage, password)
	w := r.start(job)
	eventually(t, "the pull", func() bool { return len(commandLines("pull\x00--\x00"+registry.StalledImage)) > 0 })
	require.NoError(t, r.Stop(r.ctx, job.ID, time.Hour))
	exit, _ = w.end()
	require.Equal(t, host.Exit{Code: -1, Stopped: true, NeverStarted: true}, timeless(exit))
	require.Zero(t, w.starts.Load())
	requireNowhereIn(t, r.state, base64.StdEncoding.EncodeToString([]byte("puller:"+password)))
}

// testPythonAndNestedDocker stands in for uv and dockerd, which the test image lacks. It notes and
// drops --privileged, which a sandboxed test machine cannot grant.
func testPythonAndNestedDocker(t *testing.T, r dockerRig) {
	require.NoError(t, r.server.Install("docker", `for word; do
		shift
		if [ "$word" = --privileged ]; then echo asked >"$HOME/privileged"; else set -- "$@" "$word"; fi
	done
	exec `+testkit.Need(t, "docker", "docker.io")+` "$@"`))
	bare := r.job("true")
	bare.Container.Docker = true
	exit, log := r.run(bare)
	require.Contains(t, exit.StartError, "nested Docker did not start")
	require.Contains(t, log, "no dockerd")
	require.FileExists(t, filepath.Join(r.server.Home, "privileged"))

	job := r.job("python", "docker info")
	job.Python, job.Container.Docker = "3.12", true
	job.Archives = []host.Archive{archive(t, "/usr/bin",
		"content/uv=#!/bin/sh\nmkdir -p $6/bin; echo \"echo Python $5\" >$6/bin/python; chmod +x $6/bin/python",
		"content/dockerd=#!/bin/sh\ngrep -o /var/lib/docker /proc/mounts | head -n 1 >/tmp/v && echo $1 $2 >>/tmp/v && mv /tmp/v /tmp/up && sleep 600",
		"content/docker=#!/bin/sh\ncat /tmp/up")}
	require.Equal(t, "Python 3.12\n/var/lib/docker\n--bridge=none --iptables=false\n", r.output(job), "it is on the host's network")
}

func testContainerAfterReboot(t *testing.T, r dockerRig) {
	job := r.job("echo up", "sleep 600")
	r.start(job).await("up")
	require.NoError(t, r.server.Reboot())
	require.ErrorIs(t, r.Claim(r.ctx, host.Lease{ID: 99, Blocks: job.Lease.Blocks}), host.ErrBlocksBusy, "the container still runs")
	exit, _ := r.watch(job.ID).end()
	require.Equal(t, host.Exit{Code: -1, Vanished: true}, timeless(exit))
}

func TestBridgedContainersShareAPort(t *testing.T) {
	t.Parallel()
	if !dockertest.Isolated(t) {
		return
	}
	r := newDockerRig(t, dockertest.Start(t, dockertest.Config{Bridge: true}))
	var jobs []host.Job
	for range 2 {
		job := r.job(`printf %s "$NAME" >page`, "httpd -p 8000; httpd -p $BERTH_PORT; httpd -p 127.0.0.1:8888; httpd -p 127.0.0.1:9000; echo up")
		job.Env["NAME"], job.Ports, job.KeepAlive = job.ID, []int{8000, 8888, host.AnyPort}, true
		r.start(job).await("up")
		jobs = append(jobs, job)
	}
	for _, job := range jobs {
		for _, port := range []int{8000, 8888, host.AnyPort, 9000} {
			eventually(t, "the page", func() bool { return r.fetch(job.ID, port) == job.ID })
		}
	}
	require.NoError(t, r.Clear(r.ctx, nil))
}
