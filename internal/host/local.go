package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
)

// loginVariables are those that a local job gets from berthd: what a login would have set, and where
// the machine's tools are.
var loginVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TZ", "TMPDIR", "XDG_RUNTIME_DIR",
	"LD_LIBRARY_PATH", "DOCKER_HOST", "DOCKER_CONTEXT",
}

// localTransport runs programs on berthd's own machine.
type localTransport struct{}

// localCommand is in a session of its own, so that a Ctrl-C meant for berthd reaches no job.
func localCommand(program string, args ...string) *exec.Cmd {
	// Under nohup, children would inherit an ignored SIGHUP. A signal that is caught and dropped is reset for them.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{}
	for _, name := range loginVariables {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

func (localTransport) open(_ context.Context, shellPath string) (channel, error) {
	cmd := localCommand(shellPath, "-s", "berth-host")
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return channel{}, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	stdout, writer, err := os.Pipe()
	if err != nil {
		return channel{}, fmt.Errorf("%w: %w", ErrUnreachable, errors.Join(err, stdin.Close()))
	}
	cmd.Stdout = writer
	err = cmd.Start()
	_ = writer.Close()
	if err != nil {
		return channel{}, fmt.Errorf("%w: %w", ErrUnreachable, errors.Join(err, stdout.Close()))
	}
	return channel{stdin: stdin, stdout: stdout, close: func() {
		_, _ = stdin.Close(), stdout.Close()
		go func() { _ = cmd.Wait() }()
	}}, nil
}

func (localTransport) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrPortClosed, err)
	}
	return conn, nil
}

// makeLocalFolder saves the two forks of the script's make_folder, which finishes or reports
// whatever fails here.
func makeLocalFolder(root, jobID string) {
	if _, err := os.Stat(filepath.Join(root, "records", jobID)); err == nil {
		return
	}
	dir := filepath.Join(root, "jobs", jobID)
	for _, folder := range []string{dir, dir + "/work", dir + "/share"} {
		if os.Mkdir(folder, 0o777) != nil {
			return
		}
	}
	if syscall.Mkfifo(dir+"/starting", 0o666) == nil && syscall.Mkfifo(dir+"/alive", 0o666) == nil {
		_ = syscall.Mkfifo(dir+"/out", 0o666)
	}
}
