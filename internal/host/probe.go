package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
)

// How long probes may take: all of a host's at first, and then those that ask single GPUs. With
// their grace, the two fit in checkDeadline.
const (
	firstLimit  = 11 * time.Second
	secondLimit = 6 * time.Second
	// probeGrace is how long after its limit a probe that the host has killed may take to say so.
	probeGrace = 500 * time.Millisecond
)

// probe is a command that may hang. Its name is one word.
type probe struct{ name, command string }

// answer is what came of a probe.
type answer struct {
	lines []string
	code  int
	// hungFor is the limit that it ran out of, or zero.
	hungFor time.Duration
}

func (a answer) ok() bool { return a.code == 0 && a.hungFor == 0 }

// absent reports whether the host lacks the program.
func (a answer) absent() bool { return a.code == 127 && len(a.lines) == 0 }

// failure says how a program failed.
func (a answer) failure(program string) string {
	switch said := summary(a.lines); {
	case a.hungFor > 0:
		return fmt.Sprintf("%s hung for %s", program, a.hungFor)
	case a.absent():
		return program + " is not on the PATH"
	case said == "":
		return fmt.Sprintf("%s exited with code %d", program, a.code)
	default:
		return program + " says: " + said
	}
}

// round is the answers to probes that ran side by side.
type round struct {
	answers map[string]answer
	// boot identifies the host's present boot, and root is its state folder.
	boot, root string
}

// probeAll runs probes side by side, and returns soon after the limit at the latest. It fails only if the
// host itself does not answer.
//
// A probe that outlives SIGKILL counts as hung, without being run again, until it ends. Otherwise a
// stuck driver would gain processes at every check until the host had no IDs left for jobs.
func (h *Host) probeAll(ctx context.Context, limit time.Duration, probes ...probe) (round, error) {
	r := &roundReader{host: h, limit: limit, pending: map[string]answer{}, round: round{answers: map[string]answer{}}}
	var commands source
	for _, p := range probes {
		if h.checks.isStuck(p.name) {
			r.answers[p.name] = answer{hungFor: limit}
			continue
		}
		r.pending[p.name] = answer{}
		commands.line("probe " + p.name + " " + p.command)
	}
	command := fmt.Sprintf("%s(\nlimit=%d\nsay probing \"$this_boot\"\n%swait\n)", script("probe"), limit/time.Second, commands.String())

	overdue, done := make(chan round, 1), make(chan error, 1)
	go func() { done <- h.withShell(ctx, func(s *shell) error { return r.run(s, command, overdue) }) }()
	select {
	case err := <-done:
		return r.round, err
	case heard := <-overdue:
		return heard, h.Probe(ctx) // a connection that has frozen would look the same
	case <-ctx.Done():
		return round{}, gaveUp(ctx)
	}
}

// roundReader gathers a round from a shell.
type roundReader struct {
	round
	host    *Host
	limit   time.Duration
	began   time.Time
	pending map[string]answer
}

// run reads until every probe has ended, even after its caller has left. If that takes too long, it hands on what it has.
func (r *roundReader) run(s *shell, command string, overdue chan<- round) error {
	r.root, r.began = s.root, time.Now()
	s.request(command)
	inTime, cancel := context.WithTimeout(r.host.pool.ctx, r.limit+probeGrace)
	defer cancel()
	err := r.read(inTime, s)
	if !errors.Is(err, context.DeadlineExceeded) || r.boot == "" {
		return err
	}
	heard := r.round
	heard.answers = maps.Clone(r.answers)
	for name := range r.pending {
		heard.answers[name] = answer{hungFor: r.limit}
		r.host.checks.setStuck(name, true)
	}
	overdue <- heard
	err = r.read(r.host.pool.ctx, s)
	for name := range r.pending {
		r.host.checks.setStuck(name, false)
	}
	return err
}

func (r *roundReader) read(ctx context.Context, s *shell) error {
	const killed = 128 + 9
	for size := 0; size < maxReply; {
		m, err := s.next(ctx)
		if err != nil || m.event == "done" {
			return err
		}
		size += len(m.data) + len(m.text) + 1
		name, text, _ := strings.Cut(m.text, " ")
		a, pending := r.pending[name]
		switch {
		case m.event == "probing":
			r.boot = m.text
		case !pending:
		case m.event == "line":
			a.lines = append(a.lines, strings.ToValidUTF8(text, "?"))
			r.pending[name] = a
		case m.event == "code":
			if a.code = int(number(text)); a.code == killed && time.Since(r.began) >= r.limit {
				a.hungFor = r.limit
			}
			r.pending[name] = a
		case m.event == "answered":
			r.answers[name] = a
			delete(r.pending, name)
			r.host.checks.setStuck(name, false)
		}
	}
	return fmt.Errorf("%w: it sent over %d bytes in one reply", ErrUnusable, maxReply)
}
