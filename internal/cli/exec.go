package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/shellword"
)

type execOptions struct {
	job        client.JobAddress
	tty, noTTY bool
}

func (a *app) execCommand() *cobra.Command {
	var o execOptions
	cmd := a.remote("exec RUN [-- COMMAND...]", "Open a shell or run a command inside a job", func(ctx context.Context, c *client.Client, args []string) error {
		o.job.Run = args[0]
		return a.exec(ctx, c, o, args[1:])
	})
	cmd.Long = "Open a shell or run a command inside a running job, with its environment and in its working folder.\n\n" +
		"The command's words arrive as they are, so give pipes and variables to a shell. berth exits with the command's code."
	cmd.Example = "  berth exec train\n  berth exec train --job 1 -- nvidia-smi\n  berth exec train -- sh -c 'ls $BERTH_WORKING_DIR | wc -l'"
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() == 0 {
			args = nil
		}
		return checkArgs(cmd, args[:min(len(args), 1)])
	}
	cmd.ValidArgsFunction = a.completeRuns("running")
	cmd.Flags().BoolVarP(&o.tty, "tty", "t", false, "give it a terminal even if stdin or stdout is not one")
	cmd.Flags().BoolVarP(&o.noTTY, "no-tty", "T", false, "give it no terminal")
	jobFlags(cmd, &o.job)
	return cmd
}

func (a *app) exec(ctx context.Context, c *client.Client, o execOptions, words []string) error {
	if o.tty && o.noTTY {
		return usagef("--tty contradicts --no-tty; give only one of them")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	link, err := enter(ctx, c, o.job)
	if err != nil {
		return err
	}
	defer func() { _ = link.Close() }()
	session, err := link.NewSession()
	if err != nil {
		return err
	}
	_, typed := terminal(a.Stdin)
	if _, shown := terminal(a.Stdout); o.tty || typed && shown && !o.noTTY {
		restore, err := a.requestTerminal(ctx, session)
		if err != nil {
			return err
		}
		defer restore()
	}
	err = a.runSession(session, words)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exitCode(exit.ExitStatus())
	}
	if _, ok := errors.AsType[*ssh.ExitMissingError](err); ok {
		return fmt.Errorf("the connection to %s was lost: the job ended, berthd stopped, or your access was withdrawn", o.job.Run)
	}
	return err
}

func (a *app) runSession(session *ssh.Session, words []string) error {
	session.Stdout, session.Stderr = a.Stdout, a.Stderr
	stdin, err := session.StdinPipe()
	if err != nil {
		return err
	}
	if len(words) == 0 {
		err = session.Shell()
	} else {
		err = session.Start(shellword.Command(words...))
	}
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(stdin, a.Stdin) // a command need not read all of it
		_ = stdin.Close()
	}()
	return session.Wait()
}

// requestTerminal passes keys on as they are typed, and keeps the job's terminal the size of this one.
func (a *app) requestTerminal(ctx context.Context, session *ssh.Session) (restore func(), err error) {
	size := func() (cols, rows int) {
		if fd, ok := terminal(a.Stdout); ok {
			cols, rows, _ = term.GetSize(fd)
		}
		return cols, rows
	}
	cols, rows := size()
	if err := session.RequestPty(cmp.Or(a.getenv("TERM"), "xterm"), rows, cols, nil); err != nil {
		return nil, err
	}
	go func() { // by asking, since not every system has a signal for it
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if c, r := size(); c != cols || r != rows {
				cols, rows = c, r
				_ = session.WindowChange(rows, cols)
			}
		}
	}()
	fd, ok := terminal(a.Stdin)
	if !ok {
		return func() {}, nil
	}
	before, err := term.MakeRaw(fd)
	return func() { _ = term.Restore(fd, before) }, err
}
