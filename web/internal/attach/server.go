// Package attach is the SSH server inside berthd, by which users reach their jobs. Sessions run inside the job,
// and forwarded connections go to its ports. It checks no rights: whoever hands it a connection has.
package attach

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const (
	handshakeTimeout = time.Minute
	// A client that stays silent is dropped, so that a sleeping laptop does not keep a dev environment alive.
	pingEvery   = 20 * time.Second
	pingTimeout = time.Minute
)

// Hosts finds an instance's machine.
type Hosts interface {
	HostByID(ctx context.Context, instanceID string) (*host.Host, error)
}

// Server serves SSH on connections that are already trusted.
type Server struct {
	store *store.Store
	hosts Hosts
	key   ssh.Signer
}

// NewServer returns a server whose host key is the same in every process of the installation.
func NewServer(s *store.Store, hosts Hosts) (*Server, error) {
	seed, err := hkdf.Key(sha256.New, []byte(s.Identity().SSHPrivateKey), nil, "attach host key", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed))
	return &Server{store: s, hosts: hosts, key: key}, err
}

// HostKey is the public key, as known_hosts has it.
func (s *Server) HostKey() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(s.key.PublicKey())))
}

// Connection is one client's SSH connection to a job.
type Connection struct {
	Job store.Job

	server  *Server
	machine *host.Host
	config  *spec.Run
	// redact removes from a machine's error what the run's project may not read.
	redact func(error) error
}

// Open prepares a connection to a job, which must be running.
func (s *Server) Open(ctx context.Context, run store.Run, query store.JobQuery) (*Connection, error) {
	job, found, err := s.store.FindJob(ctx, run.ID, query)
	switch {
	case err != nil:
		return nil, err
	case !found && run.Status == api.RunRunning:
		return nil, refusal.New(refusal.NotFound, "%s has no such job; `berth run get %[1]s` lists its jobs", run.Name)
	case run.Status.Final():
		return nil, refusal.New(refusal.Conflict, "%s has ended (%s), so there is no job to enter", run.Name, run.Reason)
	case !found:
		return nil, refusal.New(refusal.Conflict, "%s is %s, and has no job to enter yet; `berth attach %[1]s` waits for one", run.Name, run.Status)
	case job.Status != api.JobRunning:
		return nil, refusal.New(refusal.Conflict, "that job of %s is %s, and only a running one can be entered", run.Name, job.Status)
	}
	revision, err := s.store.Revision(ctx, run.ID, job.Revision)
	if err != nil {
		return nil, err
	}
	instance, err := s.store.Instance(ctx, job.InstanceID)
	if err != nil {
		return nil, err
	}
	machine, err := s.hosts.HostByID(ctx, job.InstanceID)
	redact := func(err error) error { return instance.ErrorFor(run.Project, err) }
	return &Connection{Job: job, server: s, machine: machine, config: revision.Config, redact: redact}, err
}

// Serve closes the connection and returns once the client has left, the job has ended or ctx is done.
func (c *Connection) Serve(ctx context.Context, conn net.Conn) {
	ctx, leave := context.WithCancel(ctx)
	var all sync.WaitGroup
	defer all.Wait()
	defer leave()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	config := &ssh.ServerConfig{NoClientAuth: true, ServerVersion: "SSH-2.0-Berth"}
	config.AddHostKey(c.server.key)
	tooSlow := time.AfterFunc(handshakeTimeout, leave)
	client, channels, requests, err := ssh.NewServerConn(conn, config)
	if tooSlow.Stop(); err != nil {
		return
	}
	go ssh.DiscardRequests(requests) // among them, those for remote forwarding
	all.Go(func() { c.notePresence(ctx) })
	all.Go(func() { c.awaitEnd(ctx); leave() })
	all.Go(func() { ping(ctx, client, leave) })
	for opening := range channels {
		switch opening.ChannelType() {
		case "session":
			all.Go(func() { c.serveSession(ctx, opening) })
		case "direct-tcpip":
			all.Go(func() { c.forward(ctx, opening) })
		default:
			_ = opening.Reject(ssh.UnknownChannelType, "Berth serves only sessions and TCP ports")
		}
	}
}

// notePresence keeps a dev environment's inactivity_duration from running out.
func (c *Connection) notePresence(ctx context.Context) {
	if c.config.Type != spec.TypeDevEnvironment {
		return
	}
	note := func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), store.AttachInterval)
		defer cancel()
		if err := c.server.store.SetAttached(ctx, c.Job.ID); err != nil {
			slog.WarnContext(ctx, "a connection to a job was not noted", "job", c.Job.ID, "error", err)
		}
	}
	defer note()
	// Twice an interval, so that a slow write does not pass for an absence.
	for note(); sleep.For(ctx, store.AttachInterval/2) == nil; {
		note()
	}
}

func (c *Connection) awaitEnd(ctx context.Context) {
	changed, unsubscribe := c.server.store.Subscribe(store.RunTopic(c.Job.RunID))
	defer unsubscribe()
	for {
		if job, err := c.server.store.Job(ctx, c.Job.ID); err == nil && job.FinishedAt != 0 {
			_ = sleep.For(ctx, time.Second) // for the last output of its sessions
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

func ping(ctx context.Context, client ssh.Conn, giveUp func()) {
	for sleep.For(ctx, pingEvery) == nil {
		silence := time.AfterFunc(pingTimeout, giveUp)
		_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil) // a refusal is an answer too
		silence.Stop()
	}
}
