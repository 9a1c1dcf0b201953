package host

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// record is a job's history as the host keeps it. docs/hosts.md lists its lines.
type record struct {
	exit      Exit
	started   bool
	over      bool
	tombstone bool  // a stop came first
	refusal   error // why the lease did not allow the start
	phases    []PhaseEntry
	commit    string
	container string
	bridged   bool
	anyPort   int
	published map[int]string // a bridged container's ports, and their addresses on the host

	// The start's time on berthd's clock and on the host's, which counts hundredths of a second.
	askedAt   time.Time
	askedTick int64
	ended     bool
}

func parseRecord(lines []string) record {
	r := record{exit: Exit{Code: -1}, published: map[int]string{}}
	if len(lines) == 0 {
		return r
	}
	switch first := strings.Fields(lines[0]); {
	case len(first) >= 2 && first[0] == "stop":
		r.tombstone, r.over = true, true
		r.exit = Exit{Code: -1, Stopped: true, NeverStarted: true, EndedAt: time.UnixMilli(number(first[1]))}
		return r
	case len(first) >= 4:
		r.askedAt, r.askedTick = time.UnixMilli(number(first[2])), number(first[3])
		r.phases = []PhaseEntry{{PhaseStart, r.askedAt}}
	}
	for _, line := range lines[1:] {
		if key, value, _ := strings.Cut(line, " "); !r.over {
			r.apply(key, value)
		}
	}
	r.exit.NeverStarted = !r.started
	// A supervisor that died while cleaning up had already seen how the job ended.
	r.exit.Vanished = !r.ended && r.exit.StartError == "" && (r.exit.Vanished || !r.over || r.started)
	return r
}

func (r *record) apply(key, value string) {
	switch key {
	case "started":
		r.started, r.exit.StartedAt = true, r.timeOf(value)
	case "stop":
		r.exit.Stopped = r.exit.Stopped || !r.ended && r.exit.StartError == "" && !r.exit.Vanished
	case "ended":
		r.ended, r.exit.Code = true, int(number(value))
	case "error":
		r.exit.StartError = strings.ToValidUTF8(value, "?")
	case "lost":
		r.refuse(ErrLeaseLost, value)
	case "busy":
		r.refuse(ErrBlocksBusy, value)
	case "vanished":
		r.exit.Vanished = true
	case "exit":
		if r.over = true; !r.exit.Vanished { // the host's clock may have restarted
			r.exit.EndedAt = r.timeOf(value)
		}
	case "phase":
		phase, tick, _ := strings.Cut(value, " ")
		r.phases = append(r.phases, PhaseEntry{Phase(phase), r.timeOf(tick)})
	case "commit":
		r.commit = value
	case "container":
		r.container = value
	case "cwd":
		r.exit.ContainerDir = value
	case "oom":
		r.exit.OutOfMemory = true
	case "bridge":
		r.bridged = true
	case "any":
		r.anyPort = int(number(value))
	case "port":
		port, address, _ := strings.Cut(value, " ")
		r.published[int(number(port))] = address
	}
}

func (r *record) refuse(kind error, why string) {
	r.refusal = fmt.Errorf("%w: %s", kind, why)
	r.exit.StartError = r.refusal.Error()
}

func (r *record) timeOf(tick string) time.Time {
	return r.askedAt.Add(time.Duration(max(0, number(tick)-r.askedTick)) * 10 * time.Millisecond)
}

func (r *record) running() bool { return r.started && !r.ended && !r.over }

// number reads what a host printed, with 0 for anything else.
func number(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n
}
