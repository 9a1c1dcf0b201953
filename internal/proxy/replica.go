package proxy

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const (
	dialTimeout = 10 * time.Second
	// shunFor is how long a replica that could not be reached is tried only after the others.
	shunFor = 10 * time.Second
)

// replica is a job that takes traffic. Its port and model are its own revision's, which in an update is not the run's.
type replica struct {
	hosts Hosts
	job   store.Job
	port  int
	model *spec.Model

	mu       sync.Mutex
	machine  *host.Host
	failedAt time.Time
}

func (p *Proxy) newReplica(ctx context.Context, job store.Job) (*replica, error) {
	revision, err := p.store.Revision(ctx, job.RunID, job.Revision)
	if err != nil {
		return nil, err
	}
	return &replica{hosts: p.hosts, job: job, port: launch.ServicePort(revision.Config), model: revision.Config.Model}, nil
}

// dialError is a failure that came before anything was sent.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

func (r *replica) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	machine, err := r.host(ctx)
	var conn net.Conn
	if err == nil {
		conn, err = machine.Dial(ctx, r.job.ID, r.port)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.machine, r.failedAt = nil, time.Now() // its address or key may have been mended
		return nil, dialError{err}
	}
	r.machine, r.failedAt = machine, time.Time{}
	return conn, nil
}

func (r *replica) host(ctx context.Context) (*host.Host, error) {
	r.mu.Lock()
	machine := r.machine
	r.mu.Unlock()
	if machine != nil {
		return machine, nil
	}
	return r.hosts.HostByID(ctx, r.job.InstanceID)
}

func (r *replica) shunned() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.failedAt) < shunFor
}

// inOrder returns the replicas as one request is to try them: from the one whose turn it is, and the shunned ones last.
func inOrder(replicas []*replica, turn uint64) []*replica {
	var sound, shunned []*replica
	for _, r := range replicas {
		if r.shunned() {
			shunned = append(shunned, r)
		} else {
			sound = append(sound, r)
		}
	}
	order := make([]*replica, 0, len(replicas))
	for _, group := range [][]*replica{sound, shunned} {
		if len(group) > 0 {
			first := turn % uint64(len(group))
			order = append(append(order, group[first:]...), group[:first]...)
		}
	}
	return order
}
