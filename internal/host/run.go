package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/crypto/ssh"
)

// outputGrace is how long a local terminal may stay open after its command ends, held by what that left running.
const outputGrace = 2 * time.Second

func (s WindowSize) orDefault() WindowSize {
	return WindowSize{Cols: cmp.Or(max(0, s.Cols), 80), Rows: cmp.Or(max(0, s.Rows), 24)}
}

// followResizes applies each new size until ctx ends.
func (t *TTY) followResizes(ctx context.Context, resize func(WindowSize)) {
	for {
		select {
		case size, ok := <-t.Resize:
			if !ok {
				return
			}
			resize(size.orDefault())
		case <-ctx.Done():
			return
		}
	}
}

func feed(to io.WriteCloser, from io.Reader) {
	if from != nil {
		_, _ = io.Copy(to, from)
	}
	_ = to.Close()
}

// guardedWriter passes output on until the call returns, and ends the call if the caller's writer fails.
type guardedWriter struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	mu     *sync.Mutex // shared, since Stdout and Stderr may be one writer
	to     io.Writer
}

func (o guardedWriter) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return 0, o.ctx.Err()
	}
	n, err := o.to.Write(data)
	if err != nil {
		o.cancel(err)
	}
	return n, err
}

// guardOutput returns a context that ends if output cannot be delivered.
func guardOutput(ctx context.Context, request *ExecRequest) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	mu := new(sync.Mutex)
	request.Stdout, request.Stderr = guardedWriter{ctx, cancel, mu, request.Stdout}, guardedWriter{ctx, cancel, mu, request.Stderr}
	return ctx, func() { cancel(nil) }
}

func (t *sshTransport) run(ctx context.Context, command string, request ExecRequest) (int, error) {
	ctx, done := guardOutput(ctx, &request)
	defer done()
	s, err := t.start(ctx, func(s *session) error {
		s.Stdout, s.Stderr = request.Stdout, request.Stderr
		if tty := request.TTY; tty != nil {
			size := tty.Size.orDefault()
			if err := s.RequestPty(cmp.Or(tty.Term, "xterm"), size.Rows, size.Cols, nil); err != nil {
				return err
			}
		}
		return s.Start(command)
	})
	if err != nil {
		return 0, err
	}
	defer s.end()
	go feed(s.stdin, request.Stdin)
	if request.TTY != nil {
		go request.TTY.followResizes(ctx, func(size WindowSize) { _ = s.WindowChange(size.Rows, size.Cols) })
	}
	ended := make(chan error, 1)
	go func() { ended <- s.Wait() }()
	select {
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	case err = <-ended:
	}
	if exit := new(ssh.ExitError); errors.As(err, &exit) {
		return exit.ExitStatus(), nil
	} else if err != nil {
		return 0, cmp.Or(context.Cause(ctx), errShellGone)
	}
	return 0, nil
}

func (localTransport) run(ctx context.Context, command string, request ExecRequest) (int, error) {
	ctx, done := guardOutput(ctx, &request)
	defer done()
	cmd := localCommand("/bin/sh", "-c", command)
	start := startOnPipes
	if request.TTY != nil {
		start = startOnTerminal
	}
	wait, err := start(ctx, cmd, request)
	if err != nil {
		return 0, fmt.Errorf("run a command in the job: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		wait()
	}()
	select {
	case <-ctx.Done():
		_ = cmd.Process.Signal(syscall.SIGHUP)
		return 0, context.Cause(ctx)
	case <-ended:
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

func startOnPipes(_ context.Context, cmd *exec.Cmd, request ExecRequest) (wait func(), err error) {
	cmd.Stdout, cmd.Stderr = request.Stdout, request.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go feed(stdin, request.Stdin)
	return func() { _ = cmd.Wait() }, nil // the caller reads ProcessState
}

func startOnTerminal(ctx context.Context, cmd *exec.Cmd, request ExecRequest) (wait func(), err error) {
	winsize := func(size WindowSize) *pty.Winsize {
		return &pty.Winsize{Cols: uint16(size.Cols), Rows: uint16(size.Rows)}
	}
	terminal, err := pty.StartWithSize(cmd, winsize(request.TTY.Size.orDefault()))
	if err != nil {
		return nil, err
	}
	go func() {
		request.TTY.followResizes(ctx, func(size WindowSize) { _ = pty.Setsize(terminal, winsize(size)) })
		<-ctx.Done()
		_ = terminal.Close()
	}()
	if request.Stdin != nil {
		go func() { _, _ = io.Copy(terminal, request.Stdin) }()
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(request.Stdout, terminal)
	}()
	return func() {
		_ = cmd.Wait()
		select {
		case <-drained:
		case <-time.After(outputGrace):
		}
	}, nil
}
