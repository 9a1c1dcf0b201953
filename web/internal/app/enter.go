package app

import (
	"context"
	"net"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/attach"
)

// JobAccess is a connection to a running job, for a caller who may enter it.
type JobAccess struct {
	// HostKey is the key that the SSH server will show.
	HostKey string

	project    *Project
	run        store.Run
	connection *attach.Connection
}

// Enter finds a job for a shell or for port forwarding. The run must come from RunToEnter.
func (p *Project) Enter(ctx context.Context, row store.Run, query store.JobQuery) (*JobAccess, error) {
	server, err := attach.NewServer(p.store, p.control)
	if err != nil {
		return nil, err
	}
	connection, err := server.Open(ctx, row, query)
	if err != nil {
		return nil, err
	}
	return &JobAccess{HostKey: server.HostKey(), project: p, run: row, connection: connection}, nil
}

// Serve speaks SSH on the connection until the caller leaves or loses access, or the job ends.
func (a *JobAccess) Serve(ctx context.Context, conn net.Conn) {
	ctx, cancel := a.project.WhileAllowed(ctx)
	defer cancel()
	a.project.Record(ctx, "run.attach", a.run.Name, a.connection.Job.ID)
	a.connection.Serve(ctx, conn)
}
