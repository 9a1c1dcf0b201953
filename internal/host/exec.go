package host

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync/atomic"
	"time"
)

// ExecRequest is a command to run inside a job.
type ExecRequest struct {
	// Command is given to bash, or else sh. Empty means that shell itself. It is not a login shell,
	// since /etc/profile would replace the job's PATH.
	Command string
	// Env is added to the job's own environment, which is read from its live process. macOS does not
	// allow that, so there Env is all there is.
	Env map[string]string
	// TTY, if set, runs the command on a terminal, whose output all goes to Stdout.
	TTY            *TTY
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// TTY describes a terminal.
type TTY struct {
	Term   string
	Size   WindowSize
	Resize <-chan WindowSize
}

// WindowSize is a terminal's size in characters.
type WindowSize struct{ Cols, Rows int }

// Exec runs a command inside a job, with its environment and working folder, and returns the exit
// code, which is 128+n after signal n. The command is killed with the job, and gets SIGHUP if ctx ends.
// Exec does not wait for a Read of Stdin that is still blocked when the command ends.
func (h *Host) Exec(ctx context.Context, jobID string, request ExecRequest) (int, error) {
	if err := errors.Join(checkIDs(jobID), checkEnv(request.Env)); err != nil {
		return 0, err
	}
	if strings.ContainsRune(request.Command, 0) {
		return 0, errors.New("the command has a NUL byte")
	}
	name := "exec-" + rand.Text()
	command, err := h.admit(ctx, jobID, name, request)
	if err != nil {
		return 0, err
	}
	stdout := &greeted{to: orDiscard(request.Stdout), greeting: []byte(name + " ")}
	request.Stdout, request.Stderr = stdout, &greeted{to: orDiscard(request.Stderr), greeting: stdout.greeting}
	code, err := h.transport.run(ctx, command, request)
	switch pid := stdout.pid.Load(); {
	case err != nil && pid > 1:
		go h.hangUp(jobID, pid)
	case err == nil && pid == 0:
		return 0, fmt.Errorf("%w: %s ended as the command began", ErrNotRunning, jobID)
	}
	return code, err
}

// admit readies a script in the job, and returns the command that runs it.
func (h *Host) admit(ctx context.Context, jobID, name string, request ExecRequest) (command string, err error) {
	err = h.withShell(ctx, func(s *shell) error {
		got, err := s.call(ctx, "("+words("admit", jobID, name, request.script(name))+")")
		if err != nil {
			return err
		}
		if _, absent := got.first("absent"); absent {
			return fmt.Errorf("%w: %s", ErrNotRunning, jobID)
		}
		if container, ok := got.first("container"); ok {
			flags := "-i"
			if request.TTY != nil {
				flags = "-it"
			}
			// By default Docker takes Ctrl-P for itself.
			command = "exec " + words("docker", "exec", flags, "--detach-keys=ctrl-^,ctrl-],ctrl-^", container, "/bin/sh", "/dev/shm/"+name)
			return nil
		}
		mark, _ := got.first("mark")
		dir := path.Join(s.root, "jobs", jobID)
		command = "exec " + words("env", "BERTH_MARK="+mark+".exec", h.shellPath, dir+"/"+name, dir+"/cwd")
		return nil
	})
	return command, err
}

// script follows an assignment of $leader, the process whose environment is the job's.
func (r ExecRequest) script(name string) string {
	var s source
	s.line("shell=")
	s.line(`rm -f "$0"`)
	s.WriteString(script("setting"))
	s.line(`work=/proc/1/cwd; [ -z "$1" ] || work=$(cat "$1"); cd -P "$work"`)
	s.line(`set -- "$PWD"; inherit "$leader"; PWD=$1 shell=; find_shell; set -- "$shell"`)
	if r.TTY != nil {
		s.line("export " + quote("TERM="+cmp.Or(strings.ReplaceAll(r.TTY.Term, "\x00", ""), "xterm")))
	}
	s.WriteString(exportAll(r.Env))
	greet := `printf '%s %s;' ` + name + ` $$`
	if s.line(greet); r.TTY == nil {
		s.line(greet + " >&2")
	}
	// A bash that takes itself to be sshd's reads .bashrc even for a command.
	s.line("unset SSH_CLIENT")
	if r.Command == "" {
		s.line(`exec "$1"`)
	} else {
		s.line(`case $1 in */bash) set -- "$1" --norc ;; esac`)
		s.line(`exec "$@" -c ` + quote(r.Command))
	}
	return s.String()
}

func (h *Host) hangUp(jobID string, pid int64) {
	ctx, cancel := context.WithTimeout(h.pool.ctx, time.Minute)
	defer cancel()
	_, _ = h.call(ctx, fmt.Sprintf("(hang_up %s %d); :", jobID, pid)) // at worst it ends with the job
}

// greeted drops what a login's rc files print, up to the script's greeting and process ID.
type greeted struct {
	to       io.Writer
	greeting []byte
	before   []byte
	pid      atomic.Int64
}

func (g *greeted) Write(data []byte) (int, error) {
	if g.pid.Load() != 0 {
		return g.to.Write(data)
	}
	g.before = append(g.before, data...)
	_, after, _ := bytes.Cut(g.before, g.greeting)
	pid, rest, whole := bytes.Cut(after, []byte(";"))
	if !whole {
		g.before = g.before[max(0, len(g.before)-2*len(g.greeting)):]
		return len(data), nil
	}
	g.pid.Store(max(1, number(string(pid))))
	if len(rest) == 0 {
		return len(data), nil
	}
	_, err := g.to.Write(rest)
	return len(data), err
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}
