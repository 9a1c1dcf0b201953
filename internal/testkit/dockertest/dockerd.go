// Package dockertest starts a real dockerd of its own, with a busybox image, and a registry to pull from.
package dockertest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/berth-run/berth/internal/testkit"
)

// Image has busybox, the users root and guest (1000), and a default command that prints "default command".
const Image = "busybox:test"

// Config describes a daemon. The zero value leaves the machine's network alone, and so has only host networking.
type Config struct {
	// Bridge creates docker0. Use it only in a test that is Isolated.
	Bridge bool
}

// Daemon is a running dockerd.
type Daemon struct {
	// Env is the "DOCKER_HOST=…" that reaches it, for sshtest.Config or berthd.
	Env string

	dir    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start returns a daemon that has Image, and that ends with the test along with its containers.
func Start(t testing.TB, config Config) *Daemon {
	t.Helper()
	program := Need(t)
	// Socket paths are limited to about 100 bytes, which t.TempDir's can pass.
	dir, err := os.MkdirTemp("", "dockerd")
	if err != nil {
		t.Fatal(err)
	}
	d := &Daemon{Env: "DOCKER_HOST=unix://" + dir + "/docker.sock", dir: dir, exited: make(chan struct{})}
	t.Cleanup(func() {
		if err := d.close(); err != nil {
			t.Error(err)
		}
	})
	if err := d.launch(program, config); err != nil {
		t.Fatal(err)
	}
	if err := d.Import(Image, Busybox(t), `CMD ["echo", "default command"]`); err != nil {
		t.Fatal(err)
	}
	return d
}

// Need gives up on the test unless a daemon can be started, and returns dockerd's path.
func Need(t testing.TB) string {
	t.Helper()
	testkit.Need(t, "docker", "docker.io")
	program := testkit.Need(t, "dockerd", "docker.io")
	if os.Geteuid() != 0 {
		testkit.Unavailable(t, "dockerd needs root")
	}
	return program
}

// Isolated reports whether the test is in a network namespace of its own, where a bridge disturbs nothing.
// If it is not, Isolated has run it again in one, with further variables, and it has only to return.
func Isolated(t *testing.T, env ...string) bool {
	t.Helper()
	Need(t)
	if os.Getenv("DOCKERTEST_ISOLATED") != "" {
		return true
	}
	cmd := exec.Command(testkit.Need(t, "unshare", "util-linux"), "--net", "sh", "-c", `"$0" link set lo up && exec "$@"`,
		testkit.Need(t, "ip", "iproute2"), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), env...), "DOCKERTEST_ISOLATED=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

func (d *Daemon) launch(program string, config Config) error {
	// Its own configuration file and key, so that nothing under /etc/docker is read or written.
	settings := filepath.Join(d.dir, "daemon.json")
	if err := os.WriteFile(settings, fmt.Appendf(nil, `{"deprecated-key-path": %q}`, d.dir+"/key.json"), 0o600); err != nil {
		return err
	}
	if version, _ := exec.Command(program, "--version").Output(); !bytes.Contains(version, []byte("version 20.")) {
		if err := os.WriteFile(settings, []byte("{}"), 0o600); err != nil { // later versions have no key
			return err
		}
	}
	args := []string{
		"--config-file", settings, "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false",
		"--data-root", d.dir + "/data", "--exec-root", d.dir + "/exec", "--pidfile", d.dir + "/pid",
		"--containerd-namespace", filepath.Base(d.dir), "-H", "unix://" + d.dir + "/docker.sock",
	}
	if !config.Bridge {
		args = append(args, "--bridge=none")
	}
	log, err := os.Create(filepath.Join(d.dir, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"} // no proxy: it has only loopback to reach
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	d.cmd = cmd
	go func() {
		_ = cmd.Wait()
		close(d.exited)
	}()
	return d.awaitReady()
}

func (d *Daemon) awaitReady() error {
	deadline := time.After(2 * time.Minute)
	for {
		select {
		case <-time.After(100 * time.Millisecond):
			if _, err := d.Docker("version"); err == nil {
				return nil
			}
			continue
		case <-d.exited:
		case <-deadline:
		}
		said, _ := os.ReadFile(filepath.Join(d.dir, "log"))
		return fmt.Errorf("dockerd did not start:\n%s", said)
	}
}

// Docker runs the client against this daemon and returns its output.
func (d *Daemon) Docker(args ...string) (string, error) { return d.docker(nil, args...) }

func (d *Daemon) docker(input []byte, args ...string) (string, error) {
	cmd := exec.Command("docker", args...)
	cmd.Env = append(os.Environ(), d.Env, "DOCKER_CONTEXT=", "DOCKER_CONFIG="+d.dir+"/client")
	var complaint bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("docker %s: %w: %s", args[0], err, &complaint)
	}
	return strings.TrimSpace(string(output)), nil
}

// Import makes an image of a tar file, with Dockerfile lines such as "ENV A=1".
func (d *Daemon) Import(name string, layer []byte, lines ...string) error {
	args := []string{"import"}
	for _, line := range lines {
		args = append(args, "--change", line)
	}
	_, err := d.docker(layer, append(args, "-", name)...)
	return err
}

// Containers lists the IDs of all containers, running or not.
func (d *Daemon) Containers() ([]string, error) {
	ids, err := d.Docker("ps", "-aq")
	return strings.Fields(ids), err
}

func (d *Daemon) close() error {
	var err error
	if d.cmd != nil {
		if ids, _ := d.Containers(); len(ids) > 0 {
			_, _ = d.Docker(append([]string{"rm", "-f"}, ids...)...) // a supervisor may be removing them too
		}
		_ = d.cmd.Process.Signal(syscall.SIGTERM)
		select {
		case <-d.exited:
		case <-time.After(time.Minute):
			err = errors.Join(errors.New("dockerd did not stop"), d.cmd.Process.Kill())
		}
	}
	for _, mount := range []string{"exec/netns/default", "data"} {
		_ = exec.Command("umount", "-l", filepath.Join(d.dir, mount)).Run() // not always mounted
	}
	return errors.Join(err, os.RemoveAll(d.dir))
}
