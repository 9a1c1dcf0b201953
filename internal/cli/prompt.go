package cli

import (
	"context"
	"errors"
	"io"
	"strings"
)

// errDeclined ends a command whose question was answered with no.
const errDeclined = exitCode(exitFailure)

// confirm asks a question, unless -y has answered it.
func (a *app) confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	for {
		answer, err := a.ask(ctx, question+" [y/N]")
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("nothing was done, because there is nobody to confirm it; add -y")
		case err != nil:
			return err
		case answer == "y" || answer == "yes":
			return nil
		case answer == "" || answer == "n" || answer == "no":
			a.notef("Nothing was done.")
			return errDeclined
		}
	}
}

// ask returns the answer in lower case.
func (a *app) ask(ctx context.Context, question string) (string, error) {
	a.writeStderr(plainLines(question) + " ")
	answer, err := await(ctx, func() (string, error) { return readLine(a.Stdin) })
	if _, echoed := terminal(a.Stdin); err != nil || !echoed {
		a.writeStderr("\n")
	}
	return strings.ToLower(strings.TrimSpace(answer)), err
}

// readLine reads a byte at a time, so that what follows the line is left for whoever reads next.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		_, err := io.ReadFull(r, b)
		if err != nil && len(line) == 0 {
			return "", err
		}
		if err != nil || b[0] == '\n' {
			return string(line), nil
		}
	}
}

// await lets Ctrl-C end a read of stdin, which cannot itself be cancelled.
func await[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
