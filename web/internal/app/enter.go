package app

import (
	"context"
	"net"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/attach"
)

// Entrance is the way into a running job, for a caller who may take it.
type Entrance struct {
	// HostKey is the key that the SSH server will show.
	HostKey string

	project *Project
	run     store.Run
	visit   *attach.Visit
}

// Enter finds a job for a shell or for port forwarding. The run must come from RunToEnter.
func (p *Project) Enter(ctx context.Context, row store.Run, query store.JobQuery) (*Entrance, error) {
	server, err := attach.NewServer(p.store, p.control)
	if err != nil {
		return nil, err
	}
	visit, err := server.Open(ctx, row, query)
	if err != nil {
		return nil, err
	}
	return &Entrance{HostKey: server.HostKey(), project: p, run: row, visit: visit}, nil
}

// Serve speaks SSH on the connection until the caller leaves or loses access, or the job ends.
func (e *Entrance) Serve(ctx context.Context, conn net.Conn) {
	ctx, cancel := e.project.WhileAllowed(ctx)
	defer cancel()
	e.project.Record(ctx, "run.attach", e.run.Name, e.visit.Job.ID)
	e.visit.Serve(ctx, conn)
}
