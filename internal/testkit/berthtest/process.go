package berthtest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Patience bounds every wait. It is generous, since a passing test never uses it up.
const Patience = 2 * time.Minute

// Process is a program that runs in the background, with its output appended to a file.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Spawn starts a command. On Linux it dies with the caller, even if that panics or times out.
func Spawn(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // its result is in ProcessState
		close(p.exited)
	}()
	return p, nil
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns what has been written to the log so far, by earlier processes too.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.logPath)
	return string(log)
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait returns the exit code, which is -1 after a signal.
func (p *Process) Wait() (int, error) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(Patience):
		return 0, fmt.Errorf("%s is still running after %s", p.cmd.Path, Patience)
	}
}

// Kill is kill -9, and returns once the process is gone.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}

// Terminate sends SIGTERM, and expects the exit code 0.
func (p *Process) Terminate() error {
	p.Signal(syscall.SIGTERM)
	code, err := p.Wait()
	if err == nil && code != 0 {
		return fmt.Errorf("%s exited with %d", p.cmd.Path, code)
	}
	return err
}

// AwaitReady polls until ready returns nil, and gives up at once if the process ends.
func (p *Process) AwaitReady(ready func() error) error {
	var last error
	if err := Poll(p.cmd.Path, func() bool { last = ready(); return last == nil || p.Exited() }); err != nil {
		return errors.Join(err, last)
	}
	if p.Exited() {
		return fmt.Errorf("%s ended with %s:\n%s", p.cmd.Path, p.cmd.ProcessState, tail(p.Log()))
	}
	return nil
}

// Poll calls done until it returns true, for as long as Patience.
func Poll(what string, done func() bool) error {
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %s for %s", Patience, what)
		}
		time.Sleep(pause)
	}
	return nil
}

func tail(log string) string { return log[max(0, len(log)-16<<10):] }

var portsGiven sync.Map

// FreeAddress returns a loopback address that this program has not been given before. The port is
// not one that the kernel hands out, so it is still free when its server restarts.
func FreeAddress() (string, error) {
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(10000))
		if _, given := portsGiven.LoadOrStore(address, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.New("found no free loopback port")
}
