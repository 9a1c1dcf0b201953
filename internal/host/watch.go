package host

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// followAfter is how long a job must last before its log is followed. A shorter one's is read at its end.
const followAfter = 300 * time.Millisecond

// phasesEvery is how often a job that has not started is asked for its phases.
const phasesEvery = time.Second

// keepAlivesPerCheck is how many keep-alives pass between checks that a watch's own processes live.
const keepAlivesPerCheck = 3

var errWatchBroken = fmt.Errorf("%w: a process that follows the job died", ErrUnreachable)

// Watch gives the observer a job's log from offset on, and returns after its last byte, once all of the
// job's processes are dead. After ErrUnreachable, watch again from the offset reached. Any number may
// watch one job, also after its end; after Remove the log is empty.
func (h *Host) Watch(ctx context.Context, jobID string, offset int64, observer Observer) (Exit, error) {
	if err := checkIDs(jobID); err != nil {
		return Exit{}, err
	}
	w := &watcher{jobID: jobID, offset: max(0, offset), observer: observer, checkEvery: keepAlivesPerCheck * h.pool.keepAlive}
	watch := func(s *shell) error {
		if err := w.untilEnd(ctx, s); err != nil {
			return err
		}
		if !w.following {
			s.send("unwatch") // it says nothing, so the next job need not wait for it
		} else if err := w.stream(ctx, s, "unwatch; :"); err != nil { // `tail` may have been in mid-stream
			return err
		}
		if observer.Output == nil {
			return nil
		}
		if h.target.local() {
			return w.readFile(ctx, filepath.Join(s.root, "jobs", jobID, "log"))
		}
		return w.stream(ctx, s, fmt.Sprint("read_log ", w.offset+1))
	}
	err := h.withShell(ctx, watch)
	if errors.Is(err, errWatchBroken) {
		err = h.withShell(ctx, watch)
	}
	if err != nil {
		return Exit{}, err
	}
	h.forgetRoute(jobID)
	if w.exit.EndedAt.IsZero() {
		w.exit.EndedAt = time.Now()
	}
	return w.exit, nil
}

type watcher struct {
	jobID      string
	offset     int64
	observer   Observer
	checkEvery time.Duration
	announced  bool
	following  bool
	// entered is how many phases the observer knows of.
	entered int
	exit    Exit
}

func (w *watcher) untilEnd(ctx context.Context, s *shell) error {
	s.send(fmt.Sprint("watch ", w.jobID, " ", MaxResults+1))
	var follow <-chan time.Time
	if w.observer.Output != nil {
		follow = time.After(followAfter)
	}
	check := time.NewTicker(w.checkEvery)
	defer check.Stop()
	phases := time.NewTicker(phasesEvery)
	defer phases.Stop()
	var lines, early []string
	var results []byte
	for {
		select {
		case <-ctx.Done():
			return gaveUp(ctx)
		case <-follow:
			w.following = true
			s.send(fmt.Sprint("follow ", w.offset+1))
		case <-check.C:
			s.send("check_watch")
		case <-phases.C:
			if w.announced || w.observer.Entered == nil {
				phases.Stop()
			} else {
				s.send("tell_phases")
			}
		case m, ok := <-s.messages:
			var err error
			switch {
			case !ok:
				return errShellGone
			case m.event == "broken":
				return errWatchBroken
			case m.event == "unknown":
				return fmt.Errorf("%w: %s", ErrUnknownJob, w.jobID)
			case m.event == "record":
				lines = append(lines, m.text)
			case m.event == "early":
				early = append(early, m.text)
			case m.event == "phases":
				err, early = w.enter(parseRecord(early)), nil
			case m.event == "results" && len(results) <= MaxResults:
				results, _ = hex.AppendDecode(results, []byte(strings.Join(strings.Fields(m.text), ""))) // od prints nothing else
			case m.event == "progress":
				err, lines = w.announce(parseRecord(lines)), nil
			case m.event == "end":
				r := parseRecord(lines)
				w.exit = r.exit
				w.exit.Results = string(results)
				return w.announce(r)
			default:
				err = w.output(m.data)
			}
			if err != nil {
				return err
			}
		}
	}
}

func (w *watcher) enter(r record) error {
	if w.announced || w.observer.Entered == nil || len(r.phases) <= w.entered {
		return nil
	}
	w.entered = len(r.phases)
	return w.observer.Entered(r.phases)
}

func (w *watcher) announce(r record) error {
	if err := w.enter(r); err != nil || !r.started || w.announced || w.observer.Started == nil {
		return err
	}
	w.announced = true
	if r.commit != "" && w.observer.Cloned != nil {
		if err := w.observer.Cloned(r.commit); err != nil {
			return err
		}
	}
	return w.observer.Started(r.exit.StartedAt)
}

func (w *watcher) output(data []byte) error {
	if w.observer.Output != nil && len(data) > 0 {
		if err := w.observer.Output(w.offset, data); err != nil {
			return err
		}
	}
	w.offset += int64(len(data))
	return nil
}

// stream runs a command whose output is more of the log.
func (w *watcher) stream(ctx context.Context, s *shell, command string) error {
	s.request(command)
	for {
		m, err := s.next(ctx)
		switch {
		case err != nil:
			return err
		case m.event == "done" && m.text != "0":
			return fmt.Errorf("%w: cannot read the log of job %s", ErrUnreachable, w.jobID)
		case m.event == "done":
			return nil
		}
		if err := w.output(m.data); err != nil {
			return err
		}
	}
}

// readFile saves the local machine a fork.
func (w *watcher) readFile(ctx context.Context, name string) error {
	file, err := os.Open(name)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for buffer := make([]byte, 4<<10); ctx.Err() == nil; {
		n, err := file.ReadAt(buffer, w.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := w.output(buffer[:n]); err != nil || n < len(buffer) {
			return err
		}
		if n < maxChunk {
			buffer = make([]byte, maxChunk)
		}
	}
	return gaveUp(ctx)
}
