package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"net"
	"sync"
	"time"
)

const (
	defaultKeepAlive = 10 * time.Second
	// A host keeps up to maxIdleShells for spareFor, and one for lastFor.
	maxIdleShells = 8
	spareFor      = 30 * time.Second
	lastFor       = 10 * time.Minute
	// maxShellUses bounds whatever a long-lived shell may leak.
	maxShellUses = 2000
)

// Options tunes a Pool. The zero value suits production.
type Options struct {
	// KeepAlive is the time between keep-alives. A connection that is silent for three is dropped.
	KeepAlive time.Duration
}

// Pool shares connections to hosts. It is safe for concurrent use.
type Pool struct {
	keepAlive time.Duration
	ctx       context.Context // ends with Close
	cancel    context.CancelFunc

	mu    sync.Mutex
	hosts map[[sha256.Size]byte]*Host
}

// NewPool returns an empty pool.
func NewPool(options Options) *Pool {
	p := &Pool{keepAlive: options.KeepAlive, hosts: map[[sha256.Size]byte]*Host{}}
	if p.keepAlive <= 0 {
		p.keepAlive = defaultKeepAlive
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// Host returns the target's host without connecting. It is cheap to call for each operation.
func (p *Pool) Host(target Target) *Host {
	identity := target.identity()
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.hosts[identity]
	if h == nil {
		h = &Host{
			pool: p, target: target, transport: localTransport{}, shellPath: "/bin/sh",
			routes: map[string]route{}, answering: map[string][]string{},
		}
		if !target.local() {
			h.transport = newSSHTransport(p, target)
		}
		p.hosts[identity] = h
	}
	h.asked = time.Now()
	if len(p.hosts)%64 == 0 {
		p.forgetUnused()
	}
	return h
}

// forgetUnused keeps months of rented machines from piling up. A forgotten Host still works.
func (p *Pool) forgetUnused() {
	for identity, h := range p.hosts {
		if time.Since(h.asked) > time.Hour {
			delete(p.hosts, identity)
		}
	}
}

// Close drops every connection. Jobs keep running.
func (p *Pool) Close() { p.cancel() }

// transport is what differs between the local machine and one over SSH.
type transport interface {
	// open runs a shell that reads commands from its input.
	open(ctx context.Context, shellPath string) (channel, error)
	// run runs a shell command to its end, and returns its exit code.
	run(ctx context.Context, command string, request ExecRequest) (int, error)
	// dial connects to an address as the host sees it.
	dial(ctx context.Context, address string) (net.Conn, error)
}

// Host is one machine. It is safe for concurrent use, and no call outlasts its context.
type Host struct {
	pool      *Pool
	target    Target
	transport transport
	shellPath string
	asked     time.Time // guarded by pool.mu

	mu       sync.Mutex
	idle     []*shell // the most recently used is last
	trimmer  *time.Timer
	loginAt  time.Time // shells from before it are not reused
	prunedAt time.Time
	routes   map[string]route // by job
	// answering lists, by job, the published ports that are known to lead to a server.
	answering map[string][]string

	checks checks
}

// withShell lends use a shell. If one that sat idle turns out to be dead, use runs again on another,
// so it must be safe to repeat.
func (h *Host) withShell(ctx context.Context, use func(*shell) error) error {
	if ctx.Err() != nil {
		return gaveUp(ctx)
	}
	if s := h.takeIdle(); s != nil {
		heard := s.heard.Load()
		if err := h.lend(s, use); !errors.Is(err, errShellGone) || s.heard.Load() > heard {
			return err
		}
	}
	s, err := h.newShell(ctx)
	if err != nil {
		return err
	}
	return h.lend(s, use)
}

func (h *Host) lend(s *shell, use func(*shell) error) error {
	err := use(s)
	if s.uses++; err != nil || s.uses >= maxShellUses {
		s.close()
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.openedAt.Before(h.loginAt) {
		s.close()
		return nil
	}
	s.idleFrom = time.Now()
	if h.idle = append(h.idle, s); len(h.idle) > maxIdleShells {
		h.idle[0].close()
		h.idle = h.idle[1:]
	}
	if h.trimmer == nil {
		h.trimmer = time.AfterFunc(spareFor, h.trim)
	}
	return nil
}

func (h *Host) newShell(ctx context.Context) (*shell, error) {
	if h.pool.ctx.Err() != nil {
		return nil, errShellGone
	}
	stateDir, err := h.target.stateDir()
	if err != nil {
		return nil, err
	}
	c, err := h.transport.open(ctx, h.shellPath)
	if err != nil {
		return nil, err
	}
	closeChannel := sync.OnceFunc(c.close)
	forget := context.AfterFunc(h.pool.ctx, closeChannel)
	c.close = func() {
		forget()
		closeChannel()
	}
	return startShell(ctx, c, stateDir)
}

func (h *Host) takeIdle() *shell {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.idle) > 0 {
		s := h.idle[len(h.idle)-1]
		h.idle = h.idle[:len(h.idle)-1]
		select {
		case <-s.messages: // an idle shell has nothing to say but that it is gone
			s.close()
		default:
			return s
		}
	}
	return nil
}

// logInAgain makes later calls see what only a new login does: groups, PATH and the host's key.
func (h *Host) logInAgain() {
	if t, ok := h.transport.(*sshTransport); ok {
		t.admitNoSessions()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.idle {
		s.close()
	}
	h.idle, h.loginAt = nil, time.Now()
}

func (h *Host) trim() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.idle) > 0 {
		age := time.Since(h.idle[0].idleFrom)
		if age < spareFor || len(h.idle) == 1 && age < lastFor {
			h.trimmer.Reset(spareFor)
			return
		}
		h.idle[0].close()
		h.idle = h.idle[1:]
	}
	h.trimmer = nil
}

// call runs one command, which must be safe to repeat.
func (h *Host) call(ctx context.Context, command string) (got reply, err error) {
	err = h.withShell(ctx, func(s *shell) error {
		got, err = s.call(ctx, command)
		return err
	})
	return got, err
}

// Probe checks that the host answers.
func (h *Host) Probe(ctx context.Context) error {
	_, err := h.call(ctx, ":")
	return err
}
