package host

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// channel is a program running on a host.
type channel struct {
	stdin  io.WriteCloser
	stdout io.Reader
	// close ends the program's input and frees the channel. It does not block.
	close func()
}

// message is a piece of a shell's output: an event from `say`, or else data, which is valid until the next message is taken.
type message struct {
	event, text string
	data        []byte
}

// shell is a /bin/sh on a host with the library loaded. One caller uses it at a time.
type shell struct {
	channel  channel
	messages chan message
	closed   chan struct{}
	once     sync.Once
	written  chan struct{} // closed when the latest command has been written

	heard atomic.Int64 // counts messages

	root     string // the host's state folder
	openedAt time.Time
	uses     int
	idleFrom time.Time
}

// errShellGone is how every loss of a shell or its connection looks to the caller.
var errShellGone = fmt.Errorf("%w: the connection was lost", ErrUnreachable)

// failure is a shell function's own report that it failed.
type failure struct{ output string }

func (f *failure) Error() string {
	if f.output == "" {
		return "a command failed on the host: is its disk full?"
	}
	return f.output
}

// startShell loads the library.
func startShell(ctx context.Context, c channel, state stateDir) (*shell, error) {
	s := &shell{channel: c, messages: make(chan message), closed: make(chan struct{}), openedAt: time.Now()}
	nonce := rand.Text()
	go s.read([]byte("\x1e" + nonce + " "))

	var boot source
	boot.line("exec 2>/dev/null")
	boot.set("nonce", nonce)
	boot.set("format", fmt.Sprint(stateFormat))
	boot.set("library", library())
	boot.line(`eval "$library"; say hello; find_tools`)
	boot.line(string(state) + "boot")
	got, err := s.call(ctx, boot.String())
	var failed *failure
	switch {
	case errors.As(err, &failed):
		err = fmt.Errorf("%w: %w", ErrUnusable, err)
	case errors.Is(err, errShellGone) && got.output != "" && len(got.events) == 0:
		err = fmt.Errorf("%w: the login gave no shell, and said %.300q", ErrUnusable, got.output)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	s.root, _ = got.first("root")
	return s, nil
}

func (s *shell) close() {
	s.once.Do(func() {
		close(s.closed)
		s.channel.close()
	})
}

// read splits the output into events and data. An event is one short write, so it can land anywhere
// in the data but never in pieces.
func (s *shell) read(marker []byte) {
	defer close(s.messages)
	deliver := func(m message) bool {
		s.heard.Add(1)
		select {
		case s.messages <- m:
			return true
		case <-s.closed:
			return false
		}
	}
	// A caller is done with a message when it takes the next. So two buffers can take turns, and a long log leaves no garbage.
	var pending, spare []byte
	for room := 4 << 10; ; {
		pending = slices.Grow(pending, room)
		n, err := s.channel.stdout.Read(pending[len(pending):][:room])
		if pending = pending[:len(pending)+n]; n == room && room < maxChunk {
			room *= 4
		}
		rest := pending
		for m, after, ok := cutMessage(rest, marker); ok; m, after, ok = cutMessage(rest, marker) {
			if rest = after; !deliver(m) {
				return
			}
		}
		if err != nil {
			return
		}
		if len(rest) < len(pending) {
			pending, spare = append(spare[:0], rest...), pending
		}
	}
}

// maxChunk bounds a piece of a log.
const maxChunk = 256 << 10

// cutMessage takes the first whole message from pending.
func cutMessage(pending, marker []byte) (m message, rest []byte, ok bool) {
	at := bytes.Index(pending, marker)
	if at == 0 {
		line, rest, whole := bytes.Cut(pending[len(marker):], []byte("\n"))
		m.event, m.text, _ = strings.Cut(string(line), " ")
		return m, rest, whole
	}
	if at < 0 {
		at = len(pending)
		// Hold back what may be the start of a marker.
		if last := bytes.LastIndexByte(pending, marker[0]); last >= 0 && bytes.HasPrefix(marker, pending[last:]) {
			at = last
		}
	}
	return message{data: pending[:at]}, pending[at:], at > 0
}

// send gives the shell a command. The braces keep it from running half of one.
// A write can block, so each is made aside, after the one before it.
func (s *shell) send(command string) {
	before, written := s.written, make(chan struct{})
	s.written = written
	go func() {
		defer close(written)
		if before != nil {
			<-before
		}
		if _, err := io.WriteString(s.channel.stdin, "{\n"+command+"\n}\n"); err != nil {
			s.channel.close()
		}
	}()
}

// request sends a command that ends with a "done" event. `jobs` makes the shell forget finished forks.
func (s *shell) request(command string) {
	s.send(command + "\nsay done $?\njobs >/dev/null")
}

func (s *shell) next(ctx context.Context) (message, error) {
	select {
	case m, ok := <-s.messages:
		if !ok {
			return message{}, errShellGone
		}
		return m, nil
	case <-ctx.Done():
		return message{}, gaveUp(ctx)
	}
}

// gaveUp explains the end of ctx. A host that lets a deadline pass counts as unreachable.
func gaveUp(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%w: no answer in time: %w", ErrUnreachable, ctx.Err())
	}
	return ctx.Err()
}

// reply is all that a command said.
type reply struct {
	events []message
	output string
}

// maxReply bounds what a broken host can make berthd hold.
const maxReply = 4 << 20

// call runs a command to its end.
func (s *shell) call(ctx context.Context, command string) (reply, error) {
	s.request(command)
	return s.collect(ctx)
}

func (s *shell) collect(ctx context.Context) (reply, error) {
	var got reply
	for size := 0; size < maxReply; {
		m, err := s.next(ctx)
		size += len(m.data) + len(m.text) + 1
		switch {
		case err != nil:
			return got, err
		case m.event == "":
			got.output += string(m.data)
		case m.event == "done" && m.text == "0":
			return got, nil
		case m.event == "done":
			return got, &failure{strings.TrimSpace(got.output)}
		default:
			if m.event == "hello" {
				got.output = "" // whatever the login's rc files printed
			}
			got.events = append(got.events, m)
		}
	}
	return got, fmt.Errorf("%w: it sent over %d bytes in one reply", ErrUnusable, maxReply)
}

func (r reply) all(event string) []string {
	var texts []string
	for _, m := range r.events {
		if m.event == event {
			texts = append(texts, m.text)
		}
	}
	return texts
}

func (r reply) first(event string) (string, bool) {
	if texts := r.all(event); len(texts) > 0 {
		return texts[0], true
	}
	return "", false
}
