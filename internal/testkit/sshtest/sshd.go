// Package sshtest starts real sshd hosts on loopback addresses, each with its own home and pretend GPUs.
package sshtest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
)

// Config describes a host. The zero value is one without GPUs on 127.0.0.1.
type Config struct {
	Address string // a loopback address
	Port    int    // 0 picks a free one
	GPUs    int    // H100s, or MI300Xs with AMD
	AMD     bool
	// PrivateKey is the client's key, from NewKey, so that hosts can share one. Empty makes a new one.
	PrivateKey string
	// AuthorizedKeys are further public keys that may log in.
	AuthorizedKeys []string
	// Env is added to every session, as in "DOCKER_HOST=unix:///…". It may replace PATH.
	// Unless it names a Docker daemon the host has none, so no test reaches the machine's own.
	Env []string
	// Options are further lines of sshd_config.
	Options []string
}

// Server is a running sshd.
type Server struct {
	Address    string
	Port       int
	User       string
	Home       string // its bin folder is first on PATH
	PrivateKey string
	KeyFile    string // holds PrivateKey

	dir     string
	program string

	mu      sync.Mutex
	hostKey string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Start launches a host that ends with the test, along with its jobs.
func Start(t testing.TB, config Config) *Server {
	t.Helper()
	testkit.Need(t, "sshd", "openssh-server")
	s, err := Launch(t.TempDir(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Launch starts a host whose files are in dir. The caller must Close it.
func Launch(dir string, config Config) (*Server, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	s := &Server{
		Address: config.Address, Port: config.Port, User: me.Username, PrivateKey: config.PrivateKey,
		Home: filepath.Join(dir, "home"), KeyFile: filepath.Join(dir, "key"), dir: dir, program: "/usr/sbin/sshd",
	}
	if path, err := exec.LookPath("sshd"); err == nil {
		s.program = path
	}
	if s.Address == "" {
		s.Address = "127.0.0.1"
	}
	if !net.ParseIP(s.Address).IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address", s.Address)
	}
	if s.PrivateKey == "" {
		s.PrivateKey, _ = NewKey()
	}
	if err := errors.Join(s.writeHome(config), s.writeKeys(config)); err != nil {
		return nil, err
	}
	// Another process may take a free port before sshd does.
	for range 5 {
		if config.Port == 0 {
			if s.Port, err = freePort(s.Address); err != nil {
				return nil, err
			}
		}
		if err = s.writeConfig(config); err != nil {
			return nil, err
		}
		if err = s.Restart(); err == nil {
			return s, nil
		}
	}
	return nil, err
}

// Target reaches the host, with no key pinned.
func (s *Server) Target() host.Target {
	return host.Target{Hostname: s.Address, Port: s.Port, User: s.User, PrivateKey: s.PrivateKey}
}

// Addr is the host's address and port.
func (s *Server) Addr() string { return net.JoinHostPort(s.Address, strconv.Itoa(s.Port)) }

// Stop ends sshd and its connections. Jobs keep running.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
}

func (s *Server) stop() {
	if s.cmd == nil {
		return
	}
	killDaemon(s.cmd.Process.Pid)
	_ = s.cmd.Process.Kill()
	<-s.exited
	s.cmd = nil
}

// Restart starts sshd again on the same port, stopping it first if it runs.
func (s *Server) Restart() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
	if os.Geteuid() == 0 {
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			return err
		}
	}
	log := filepath.Join(s.dir, "sshd.log")
	if err := os.WriteFile(log, nil, 0o600); err != nil {
		return err
	}
	cmd := exec.Command(s.program, "-D", "-E", log, "-f", filepath.Join(s.dir, "sshd_config"))
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	s.cmd, s.exited = cmd, exited
	if err := awaitListening(log, exited); err != nil {
		s.stop()
		return err
	}
	return nil
}

// Close ends sshd and everything that was started through it, as a power cut would.
func (s *Server) Close() {
	s.Stop()
	KillByEnv(s.tag())
}

// Reboot kills sshd and every job, and starts sshd again.
func (s *Server) Reboot() error {
	s.Close()
	return s.Restart()
}

// tag is in the environment of every process that came from this host.
func (s *Server) tag() string { return "SSHTEST_HOST=" + s.dir }

func (s *Server) writeConfig(config Config) error {
	// sshd keeps the first value of each option and variable.
	env := append([]string{}, config.Env...)
	env = append(env, "HOME="+s.Home, "PATH="+s.Home+"/bin:/usr/bin:/bin", s.tag(),
		"DOCKER_HOST=unix:///dev/null/no-docker")
	for i, pair := range env {
		env[i] = strconv.Quote(pair)
	}
	lines := append([]string{}, config.Options...)
	lines = append(lines,
		"ListenAddress "+s.Addr(),
		"HostKey "+strconv.Quote(filepath.Join(s.dir, "host_key")),
		"AuthorizedKeysFile "+strconv.Quote(filepath.Join(s.dir, "authorized_keys")),
		"PidFile none", "StrictModes no", "UsePAM no", "PasswordAuthentication no", "PermitUserRC no",
		"Subsystem sftp internal-sftp",
		"SetEnv "+strings.Join(env, " "), "")
	return os.WriteFile(filepath.Join(s.dir, "sshd_config"), []byte(strings.Join(lines, "\n")), 0o600)
}

func awaitListening(log string, exited <-chan struct{}) error {
	deadline := time.After(time.Minute)
	for {
		said, _ := os.ReadFile(log)
		if strings.Contains(string(said), "Server listening on") {
			return nil
		}
		select {
		case <-exited:
			said, _ = os.ReadFile(log)
			return fmt.Errorf("sshd exited: %s", said)
		case <-deadline:
			return fmt.Errorf("sshd did not listen: %s", said)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func freePort(address string) (int, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
