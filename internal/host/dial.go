package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"time"
)

const (
	// routeFor is how long Dial trusts that a job still runs, and so still has its ports.
	routeFor     = 2 * time.Second
	hangUpWithin = 250 * time.Millisecond
)

type route struct {
	record record
	readAt time.Time
}

// Dial connects to a port of a running job, as the job numbers it. ctx bounds only the connecting.
// The connection has deadlines and CloseWrite.
func (h *Host) Dial(ctx context.Context, jobID string, port int) (net.Conn, error) {
	r, err := h.route(ctx, jobID)
	if err != nil {
		return nil, err
	}
	if port == AnyPort {
		port = r.anyPort
	}
	if port <= 0 || port > 65535 {
		return nil, fmt.Errorf("%w: job %s has no port %d", ErrPortClosed, jobID, port)
	}
	if address, ok := r.published[port]; ok && h.answersOn(ctx, jobID, address) {
		return h.dialPublished(ctx, address)
	}
	if r.bridged {
		return h.relay(ctx, jobID, port)
	}
	conn, err := h.transport.dial(ctx, "127.0.0.1:"+strconv.Itoa(port))
	if errors.Is(err, ErrPortClosed) { // "localhost" may have meant IPv6 to the job
		if conn, err := h.transport.dial(ctx, "[::1]:"+strconv.Itoa(port)); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// answersOn reports whether a published port has been seen to lead to a server. One that listens only
// on the container's loopback address, as Jupyter does, has to be reached from inside.
func (h *Host) answersOn(ctx context.Context, jobID, address string) bool {
	h.mu.Lock()
	known := slices.Contains(h.answering[jobID], address)
	h.mu.Unlock()
	if known {
		return true
	}
	if conn, err := h.dialPublished(ctx, address); err != nil || StaysOpen(conn) != nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answering[jobID] = append(h.answering[jobID], address)
	return true
}

// StaysOpen tells a server from a relay such as Docker's port proxy, which accepts a connection even if
// nothing listens behind it, and then hangs up. It closes the connection.
func StaysOpen(conn net.Conn) error {
	defer func() { _ = conn.Close() }()
	_ = conn.SetReadDeadline(time.Now().Add(hangUpWithin)) // fails only if it is closed already
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return nil
}

// dialPublished takes only the port from the record, which a job on the host could have written.
func (h *Host) dialPublished(ctx context.Context, address string) (net.Conn, error) {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrPortClosed, err)
	}
	return h.transport.dial(ctx, net.JoinHostPort("127.0.0.1", port))
}

func (h *Host) route(ctx context.Context, jobID string) (record, error) {
	h.mu.Lock()
	known := h.routes[jobID]
	h.mu.Unlock()
	if time.Since(known.readAt) < routeFor {
		return known.record, nil
	}
	if err := checkIDs(jobID); err != nil {
		return record{}, err
	}
	got, err := h.call(ctx, "describe "+jobID)
	if err != nil {
		return record{}, err
	}
	r := parseRecord(got.all("record"))
	if !r.running() {
		return record{}, fmt.Errorf("%w: %s", ErrNotRunning, jobID)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.routes, func(_ string, old route) bool { return time.Since(old.readAt) >= routeFor })
	h.routes[jobID] = route{record: r, readAt: time.Now()}
	return r, nil
}

func (h *Host) forgetRoute(jobID string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.routes, jobID)
	delete(h.answering, jobID)
}

// relayScript joins its input and output to a port, and prints one byte first.
const relayScript = `if [ -n "$BASH" ]; then
	exec 3<>/dev/tcp/127.0.0.1/%[1]d || exit
	echo; cat <&0 >&3 2>&- & cat <&3; kill $!
elif command -v nc >/dev/null; then
	echo; exec nc 127.0.0.1 %[1]d
fi`

// relay reaches a port of a bridged container from inside, as an editor's server needs.
func (h *Host) relay(ctx context.Context, jobID string, port int) (net.Conn, error) {
	life, end := context.WithCancel(h.pool.ctx)
	stdin, toJob := io.Pipe()
	fromJob, stdout := io.Pipe()
	go func() {
		_, err := h.Exec(life, jobID, ExecRequest{Command: fmt.Sprintf(relayScript, port), Stdin: stdin, Stdout: stdout})
		_, _ = stdout.CloseWithError(err), stdin.Close()
	}()
	conn := bridge(pipes{fromJob, toJob}, end)
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err := conn.Read(make([]byte, 1))
	if !keep() {
		return nil, gaveUp(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%w: nothing listens on %d, or it can be reached only from inside and the image has neither bash nor nc", ErrPortClosed, port)
	}
	return conn, nil
}

// pipes is a stream made of its two directions.
type pipes struct {
	*io.PipeReader
	*io.PipeWriter
}

func (p pipes) CloseWrite() error { return p.PipeWriter.Close() }

func (p pipes) Close() error { return errors.Join(p.PipeReader.Close(), p.PipeWriter.Close()) }
