package pgtest

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/lib/pq"
)

const startTimeout = 2 * time.Minute

// supervisor runs its arguments and sends them the signal in $0 when its stdin closes, so that a test binary
// that panics or times out leaves no server behind.
const supervisor = `exec 3<&0; "$@" & pid=$!; (read -r _ <&3; kill -s "$0" $pid) 2>/dev/null & wait $pid`

// Options says how to start a server.
type Options struct {
	// BinDir holds initdb and postgres. When empty they are looked for on PATH and in Debian's folders.
	BinDir string
	// Durable keeps fsync on, as a benchmark must. Tests go without.
	Durable bool
}

// Server is a PostgreSQL server on a loopback port, with its files in a temporary folder.
type Server struct {
	opts      Options
	dir       string
	port      int
	password  string
	owner     *syscall.Credential // nil unless the caller is root, as whom PostgreSQL refuses to run
	databases atomic.Int64

	lifeline io.Closer
	exited   chan struct{}
}

// Start creates a server and waits until it accepts connections. The caller must Close it.
func Start(opts Options) (*Server, error) {
	dir, err := os.MkdirTemp("", "pgtest")
	if err != nil {
		return nil, err
	}
	s := &Server{opts: opts, dir: dir, password: rand.Text()}
	if err = s.initialise(); err == nil {
		err = s.startOnFreePort()
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("start PostgreSQL: %w", err)
	}
	return s, nil
}

func (s *Server) initialise() error {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		if err := s.handToNobody(s.dir, passwordFile); err != nil {
			return err
		}
	}
	out, err := s.command(s.Program("initdb"), "-D", "data", "-U", "postgres", "--pwfile", passwordFile,
		"--auth=password", "--encoding=UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return nil
}

func (s *Server) handToNobody(paths ...string) error {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	errs := []error{uidErr, gidErr}
	for _, path := range paths {
		errs = append(errs, os.Chown(path, uid, gid))
	}
	return errors.Join(errs...)
}

// Program returns the path of one of PostgreSQL's programs, such as pg_dump.
func (s *Server) Program(name string) string {
	if s.opts.BinDir != "" {
		return filepath.Join(s.opts.BinDir, name)
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1]
	}
	return name
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner, Setpgid: true}
	return cmd
}

// startOnFreePort tries again when another process takes the port between choosing and binding it.
func (s *Server) startOnFreePort() (err error) {
	for range 3 {
		l, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if listenErr != nil {
			return listenErr
		}
		s.port = l.Addr().(*net.TCPAddr).Port
		_ = l.Close()
		if err = s.Resume(); err == nil {
			return nil
		}
	}
	return err
}

// Resume starts a stopped server again on the same port and files.
func (s *Server) Resume() error {
	s.Stop()
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := s.command("sh", "-c", supervisor, "QUIT", s.Program("postgres"), "-D", "data", "-p", strconv.Itoa(s.port),
		"-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=", "-c", "max_connections=500",
		"-c", "dynamic_shared_memory_type=mmap", "-c", "fsync="+strconv.FormatBool(s.opts.Durable))
	cmd.Stdout, cmd.Stderr = log, log
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.lifeline, s.exited = lifeline, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return s.awaitReady()
}

func (s *Server) awaitReady() error {
	deadline := time.After(startTimeout)
	for {
		err := s.exec("SELECT 1")
		if err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-s.exited:
		case <-deadline:
		}
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		return fmt.Errorf("server is not up: %w\n%s", err, log)
	}
}

// Stop ends the server as a crash would: connections drop, and the next start replays its log.
func (s *Server) Stop() {
	if s.lifeline != nil {
		_ = s.lifeline.Close()
		<-s.exited
		s.lifeline = nil
	}
}

// Restart is Stop, then Resume.
func (s *Server) Restart() error { return s.Resume() }

// Close stops the server and removes its files.
func (s *Server) Close() {
	s.Stop()
	_ = os.RemoveAll(s.dir)
}

// CreateDatabase returns the URL of a new, empty database. As on a managed service, its user owns
// that database and has no other privilege.
func (s *Server) CreateDatabase() (string, error) {
	name := fmt.Sprintf("test_%d", s.databases.Add(1))
	err := s.exec(
		fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD %s", name, pq.QuoteLiteral(s.password)),
		fmt.Sprintf("CREATE DATABASE %s OWNER %s", name, name))
	if err != nil {
		return "", fmt.Errorf("create database %s: %w", name, err)
	}
	return s.url(name), nil
}

func (s *Server) dropDatabase(databaseURL string) error {
	u, err := url.Parse(databaseURL)
	if err != nil {
		return err
	}
	return s.exec("DROP DATABASE " + pq.QuoteIdentifier(strings.TrimPrefix(u.Path, "/")) + " WITH (FORCE)")
}

// url names a database and the user of the same name.
func (s *Server) url(name string) string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/%s?sslmode=disable", name, s.password, s.port, name)
}

// exec runs statements as the superuser.
func (s *Server) exec(statements ...string) error {
	db, err := sql.Open("postgres", s.url("postgres")+"&connect_timeout=30")
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			return err
		}
	}
	return nil
}
