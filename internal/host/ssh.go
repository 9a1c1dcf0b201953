package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// maxSessions is sshd's default for one connection. Forwarded ports do not count.
	maxSessions = 10
	// maxLogins is how many new connections one call tries, as others may take their sessions first.
	maxLogins = 5
	// unusedFor is how long a connection without channels stays open.
	unusedFor = time.Minute
)

// sshTransport keeps as many connections to one host as its sessions need.
type sshTransport struct {
	pool   *Pool
	target Target
	// dialing admits one dial at a time: sshd drops logins when many are under way.
	dialing chan struct{}

	mu    sync.Mutex
	conns []*connection
	// The keys shown at the latest login.
	hostKey, jumpHostKey string
}

// connection is a link and its use. The transport's mutex guards the counts.
type connection struct {
	*link
	sessions, limit int
	forwards        int
	usedAt          time.Time
}

func newSSHTransport(pool *Pool, target Target) *sshTransport {
	return &sshTransport{pool: pool, target: target, dialing: make(chan struct{}, 1)}
}

// reserve counts one more session or forward on a connection that has room, dialling if none has.
func (t *sshTransport) reserve(ctx context.Context, session bool) (c *connection, fresh bool, err error) {
	if c := t.reserveExisting(session); c != nil {
		return c, false, nil
	}
	select {
	case t.dialing <- struct{}{}:
		defer func() { <-t.dialing }()
	case <-ctx.Done():
		return nil, false, gaveUp(ctx)
	}
	if c := t.reserveExisting(session); c != nil {
		return c, false, nil
	}
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	l, err := dialLink(dialCtx, t.target)
	if err != nil {
		return nil, false, err
	}
	c = &connection{link: l, limit: maxSessions}
	t.mu.Lock()
	defer t.mu.Unlock()
	c.count(session, 1)
	t.conns = append(t.conns, c)
	t.hostKey, t.jumpHostKey = l.hostKey, l.jumpHostKeys()
	go t.keepOpen(c)
	return c, true, nil
}

func (t *sshTransport) reserveExisting(session bool) *connection {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.conns {
		if !session || c.sessions < c.limit {
			c.count(session, 1)
			return c
		}
	}
	return nil
}

func (c *connection) count(session bool, change int) {
	if c.usedAt = time.Now(); session {
		c.sessions += change
	} else {
		c.forwards += change
	}
}

func (t *sshTransport) release(c *connection, session bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c.count(session, -1)
}

// admitNoSessions lets the open connections run down.
func (t *sshTransport) admitNoSessions() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.conns {
		c.limit = 0
	}
}

func (t *sshTransport) drop(c *connection) {
	t.mu.Lock()
	t.conns = slices.DeleteFunc(t.conns, func(other *connection) bool { return other == c })
	t.mu.Unlock()
	c.close()
}

// retire takes a connection out of use if nothing has needed it for a while.
func (t *sshTransport) retire(c *connection) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.sessions+c.forwards > 0 || time.Since(c.usedAt) < unusedFor {
		return false
	}
	t.conns = slices.DeleteFunc(t.conns, func(other *connection) bool { return other == c })
	return true
}

// keepOpen sends keep-alives until the connection is dead, silent or unused.
func (t *sshTransport) keepOpen(c *connection) {
	defer t.drop(c)
	ctx, cancel := context.WithCancel(t.pool.ctx)
	defer cancel()
	go func() {
		_ = c.client.Wait()
		cancel()
	}()
	context.AfterFunc(ctx, c.close)
	for !t.retire(c) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(t.pool.keepAlive):
		}
		silence := time.AfterFunc(2*t.pool.keepAlive, cancel)
		_, _, err := c.client.SendRequest("keepalive@openssh.com", true, nil)
		if silence.Stop(); err != nil {
			return
		}
	}
}

// session is an SSH session that holds a place on its connection until end.
type session struct {
	*ssh.Session
	stdin  io.WriteCloser
	stdout io.Reader
	end    func()
}

// start opens a session and runs begin on it, which must start a command.
func (t *sshTransport) start(ctx context.Context, begin func(*session) error) (*session, error) {
	for logins := 0; ; {
		c, fresh, err := t.reserve(ctx, true)
		if err != nil {
			return nil, err
		}
		s, err := t.startOn(ctx, c, begin)
		var refused *ssh.OpenChannelError
		switch {
		case err == nil:
			return s, nil
		case ctx.Err() != nil:
			return nil, gaveUp(ctx)
		case errors.As(err, &refused): // this sshd allows fewer sessions
			t.mu.Lock()
			c.limit = min(c.limit-1, c.sessions)
			t.mu.Unlock()
		default:
			t.drop(c)
		}
		if fresh {
			logins++
		}
		if logins == maxLogins {
			return nil, fmt.Errorf("%w: %s gave no session: %w", ErrUnreachable, t.target, err)
		}
	}
}

// startOn does its work aside, because the library's calls take no context.
func (t *sshTransport) startOn(ctx context.Context, c *connection, begin func(*session) error) (*session, error) {
	s := &session{}
	s.end = sync.OnceFunc(func() {
		go func() {
			if s.Session != nil {
				_ = s.Close()
			}
			t.release(c, true)
		}()
	})
	result := make(chan error, 1)
	go func() {
		var err error
		if s.Session, err = c.client.NewSession(); err == nil {
			if s.stdin, err = s.StdinPipe(); err == nil {
				err = begin(s)
			}
		}
		result <- err
	}()
	select {
	case err := <-result:
		if err != nil {
			s.end()
		}
		return s, err
	case <-ctx.Done():
		go func() {
			<-result
			s.end()
		}()
		return nil, ctx.Err()
	}
}

func (t *sshTransport) open(ctx context.Context, shellPath string) (channel, error) {
	s, err := t.start(ctx, func(s *session) (err error) {
		if s.stdout, err = s.StdoutPipe(); err != nil {
			return err
		}
		return s.Start("exec " + shellPath + " -s berth-host")
	})
	if err != nil {
		return channel{}, err
	}
	return channel{stdin: s.stdin, stdout: s.stdout, close: s.end}, nil
}

func (t *sshTransport) dial(ctx context.Context, address string) (net.Conn, error) {
	for {
		c, fresh, err := t.reserve(ctx, false)
		if err != nil {
			return nil, err
		}
		conn, err := c.client.DialContext(ctx, "tcp", address)
		if err == nil {
			return bridge(conn, func() { t.release(c, false) }), nil
		}
		t.release(c, false)
		var refused *ssh.OpenChannelError
		switch {
		case ctx.Err() != nil:
			return nil, gaveUp(ctx)
		case errors.As(err, &refused) && refused.Reason == ssh.Prohibited:
			return nil, fmt.Errorf("%w: sshd on %s does not allow TCP forwarding", ErrUnusable, t.target.address())
		case errors.As(err, &refused):
			return nil, fmt.Errorf("%w: %s: %s", ErrPortClosed, address, refused.Message)
		}
		if t.drop(c); fresh {
			return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
	}
}
