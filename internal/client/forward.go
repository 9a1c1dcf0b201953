package client

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"strconv"
	"sync"
	"time"
)

// dialPort connects to a port on the job's localhost.
func (l *Link) dialPort(ctx context.Context, port int) (net.Conn, error) {
	return l.DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
}

// SharesNetwork reports whether the job's localhost is this machine's. If so, listening here on one of
// the job's ports would take it from the job, and forwarding it would loop.
func (l *Link) SharesNetwork(ctx context.Context) bool {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return false
	}
	defer func() { _ = listener.Close() }()
	word := rand.Text()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.WriteString(conn, word)
			_ = conn.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := l.dialPort(ctx, listener.Addr().(*net.TCPAddr).Port)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	heard, _ := io.ReadAll(io.LimitReader(conn, int64(len(word))))
	return string(heard) == word
}

// Forwarder passes local connections to a job, over whichever link is up.
type Forwarder struct {
	// OnFailure is told when a connection could not be passed on.
	OnFailure func(port int, err error)

	mu   sync.Mutex
	link *Link
}

// Use sets the link. While it is nil, connections wait for the next.
func (f *Forwarder) Use(link *Link) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.link = link
}

// Forward passes each connection to a port of the job, until the listener is closed.
func (f *Forwarder) Forward(ctx context.Context, listener net.Listener, port int) {
	for {
		local, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = local.Close() }()
			remote, err := f.dial(ctx, port)
			if err == nil {
				join(local, remote)
			} else if ctx.Err() == nil {
				f.OnFailure(port, err)
			}
		}()
	}
}

func (f *Forwarder) dial(ctx context.Context, port int) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, retryWindow)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(firstPause) {
		f.mu.Lock()
		link := f.link
		f.mu.Unlock()
		if link != nil {
			return link.dialPort(ctx, port)
		}
	}
	return nil, ctx.Err()
}

// join copies both ways. The end of one direction is passed on, and leaves the other open.
func join(a, b net.Conn) {
	copyOneWay := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
			_ = to.Close()
		}
	}
	var both sync.WaitGroup
	both.Go(func() { copyOneWay(a, b) })
	copyOneWay(b, a)
	both.Wait()
	_, _ = a.Close(), b.Close()
}
