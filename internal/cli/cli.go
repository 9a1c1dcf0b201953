// Package cli is the berth command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/term"

	"github.com/berth-run/berth/spec"
)

// Exit codes of berth's own. An attached run exits with its job's code instead.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitTimedOut    = 124
	exitInterrupted = 130
)

// Process is the world that a command runs in. Only Stdout and Stderr are required.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Environ is as os.Environ returns it; the last of a name wins.
	Environ []string
	// Interrupts delivers each Ctrl-C.
	Interrupts <-chan os.Signal
	// Transport replaces the default way of reaching berthd.
	Transport http.RoundTripper
}

// app is what all commands share.
type app struct {
	Process
	project string // --project
	// onInterrupt, while it is set, receives Ctrl-C, which otherwise cancels the command.
	onInterrupt atomic.Pointer[chan struct{}]
	stderrLock  sync.Mutex
	// fileWarnings have been printed with their places in the file.
	fileWarnings []spec.Problem
}

// exitCode ends a command that has already said what went wrong.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// exitWith is the error of a command that ends with a run's code.
func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return exitCode(code)
}

// usageError is a command line that makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Run carries out a command line, which does not include the program's name, and returns the exit code.
func Run(ctx context.Context, args []string, process Process) int {
	if process.Stdin == nil {
		process.Stdin = strings.NewReader("")
	}
	a := &app{Process: process}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go a.routeInterrupts(ctx, cancel)

	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	command, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return exitInterrupted
	}
	a.printError(err)
	if _, ok := errors.AsType[usageError](err); ok {
		a.notef("Run `%s --help` for usage.", command.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func (a *app) lookupEnv(name string) (string, bool) {
	for _, pair := range slices.Backward(a.Environ) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

func (a *app) getenv(name string) string {
	value, _ := a.lookupEnv(name)
	return value
}

// terminal returns the descriptor of a stream that is a terminal.
func terminal[Stream any](stream Stream) (int, bool) {
	file, ok := any(stream).(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	return int(file.Fd()), true
}
