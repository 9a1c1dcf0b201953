package proxy

import (
	"context"
	"math"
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
	// avoidFor is how long a replica that could not be reached is tried only after the others.
	avoidFor = 10 * time.Second
)

// replica is a job that takes traffic. Its port and model are its own revision's, which in an update is not the run's.
type replica struct {
	hosts Hosts
	job   store.Job
	port  int
	model *spec.Model

	// Its entry's lock guards these. Sockets are those of the requests in flight that have become WebSockets.
	ready             bool
	inFlight, sockets int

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

func (r *replica) failedLately() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.failedAt) < avoidFor
}

// serves reports whether it has a model. Every replica serves the empty name.
func (r *replica) serves(model string) bool {
	return model == "" || r.model != nil && r.model.Name == model
}

// busyness orders replicas by their requests in flight, and puts those that failed lately last. It needs the entry's lock.
func (r *replica) busyness() int {
	if r.failedLately() {
		return r.inFlight + 1<<30
	}
	return r.inFlight
}

// leastBusy returns one of the suitable replicas, or nil. Those that are equally busy take turns.
func leastBusy(replicas []*replica, turn uint64, suits func(*replica) bool) *replica {
	best, least := make([]*replica, 0, 8), math.MaxInt
	for _, r := range replicas {
		switch busy := r.busyness(); {
		case busy > least || !suits(r):
		case busy < least:
			best, least = append(best[:0], r), busy
		default:
			best = append(best, r)
		}
	}
	if len(best) == 0 {
		return nil
	}
	return best[turn%uint64(len(best))]
}
