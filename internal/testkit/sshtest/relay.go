package sshtest

import (
	"net"
	"sync"
	"testing"

	"github.com/berth-run/berth/internal/host"
)

// Relay is a network path to a Server that can be cut or frozen.
type Relay struct {
	Address string
	Port    int

	server   *Server
	listener net.Listener

	mu      sync.Mutex
	changed *sync.Cond
	cut     bool
	frozen  bool
	conns   map[net.Conn]struct{}
}

// StartRelay returns a relay that ends with the test.
func StartRelay(t testing.TB, server *Server) *Relay {
	t.Helper()
	r, err := NewRelay(server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// NewRelay listens on another port of the server's address. The caller must Close it.
func NewRelay(server *Server) (*Relay, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(server.Address, "0"))
	if err != nil {
		return nil, err
	}
	r := &Relay{
		Address: server.Address, Port: listener.Addr().(*net.TCPAddr).Port,
		server: server, listener: listener, conns: map[net.Conn]struct{}{},
	}
	r.changed = sync.NewCond(&r.mu)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(conn)
		}
	}()
	return r, nil
}

// Target reaches the server through the relay.
func (r *Relay) Target() host.Target {
	target := r.server.Target()
	target.Port = r.Port
	return target
}

// Cut closes every connection, and new ones too until Restore.
func (r *Relay) Cut() { r.set(true, false) }

// Freeze leaves connections open but passes no bytes until Restore.
func (r *Relay) Freeze() { r.set(false, true) }

// Restore undoes Cut and Freeze.
func (r *Relay) Restore() { r.set(false, false) }

// Close ends the relay.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.Cut()
}

func (r *Relay) set(cut, frozen bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut, r.frozen = cut, frozen
	if cut {
		for conn := range r.conns {
			_ = conn.Close()
		}
	}
	r.changed.Broadcast()
}

func (r *Relay) serve(client net.Conn) {
	defer r.drop(client)
	if !r.track(client) {
		return
	}
	server, err := net.Dial("tcp", r.server.Addr())
	if err != nil {
		return
	}
	defer r.drop(server)
	if !r.track(server) {
		return
	}
	done := make(chan struct{}, 2)
	go r.pump(client, server, done)
	go r.pump(server, client, done)
	<-done
}

func (r *Relay) track(conn net.Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conns[conn] = struct{}{}
	return !r.cut
}

func (r *Relay) drop(conn net.Conn) {
	_ = conn.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.conns, conn)
}

func (r *Relay) pump(to, from net.Conn, done chan<- struct{}) {
	defer func() { done <- struct{}{} }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		r.mu.Lock()
		for r.frozen {
			r.changed.Wait()
		}
		r.mu.Unlock()
		if _, werr := to.Write(buffer[:n]); err != nil || werr != nil {
			return
		}
	}
}
