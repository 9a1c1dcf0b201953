// Package proxy passes HTTP requests to the ready replicas of services. It checks no rights.
package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const (
	// freshFor bounds the harm of a lost notification. It is shorter than the time that a retired replica lingers.
	freshFor = 2 * time.Second
	// forgetAfter is how long a service that gets no requests is remembered.
	forgetAfter = 5 * time.Minute
)

// Hosts finds an instance's machine.
type Hosts interface {
	HostByID(ctx context.Context, instanceID string) (*host.Host, error)
}

// Proxy knows where services are. It reads SQL when one has changed, and not for each request.
type Proxy struct {
	store     *store.Store
	hosts     Hosts
	transport *http.Transport

	mu       sync.Mutex
	entries  map[address]*entry
	catalogs map[string]*catalog
}

// New returns a proxy.
func New(s *store.Store, hosts Hosts) *Proxy {
	return &Proxy{store: s, hosts: hosts, transport: newTransport(), entries: map[address]*entry{}, catalogs: map[string]*catalog{}}
}

type address struct{ project, run string }

// entry keeps one active run's Service current.
type entry struct {
	runID   string
	changed <-chan struct{}
	expiry  *time.Timer
	turn    atomic.Uint64

	mu      sync.Mutex
	service *Service
	readAt  time.Time
}

// Service is a service as it was at one moment.
type Service struct {
	proxy  *Proxy
	run    store.Run
	config spec.Run
	// ready are the replicas that take traffic.
	ready []*replica
	turn  *atomic.Uint64
}

// Open reports whether the service asks for no token.
func (s *Service) Open() bool { return !s.config.AuthOrDefault() }

// Service finds an active service by name or ID.
func (p *Proxy) Service(ctx context.Context, project, run string) (*Service, error) {
	at := address{project, run}
	p.mu.Lock()
	e := p.entries[at]
	p.mu.Unlock()
	if e != nil {
		service, err := p.current(ctx, e)
		if refusal.KindOf(err) == 0 {
			return service, err
		}
		p.forget(at, e) // the name may be a newer run's by now
	}
	row, err := p.store.FindRun(ctx, project, run)
	if err == nil {
		err = checkServes(row)
	}
	if err != nil {
		return nil, err
	}
	return p.current(ctx, p.remember(at, row.ID))
}

func checkServes(run store.Run) error {
	switch {
	case run.Type != spec.TypeService:
		return refusal.New(refusal.NotFound, "%s is a %s, not a service; reach its ports with `berth attach %[1]s`", run.Name, run.Type)
	case run.Status.Final():
		return refusal.New(refusal.NotFound, "service %s has ended (%s)", run.Name, run.Reason)
	}
	return nil
}

func (p *Proxy) remember(at address, runID string) *entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := p.entries[at]; e != nil && e.runID == runID {
		return e
	}
	changed, unsubscribe := p.store.Subscribe(store.RunTopic(runID))
	e := &entry{runID: runID, changed: changed}
	e.expiry = time.AfterFunc(forgetAfter, func() {
		p.forget(at, e)
		unsubscribe()
	})
	p.entries[at] = e
	return e
}

func (p *Proxy) forget(at address, e *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries[at] == e {
		delete(p.entries, at)
	}
}

func (p *Proxy) current(ctx context.Context, e *entry) (*Service, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	select {
	case <-e.changed:
		e.readAt = time.Time{}
	default:
	}
	if time.Since(e.readAt) < freshFor {
		return e.service, nil
	}
	began := time.Now()
	service, err := p.read(ctx, e)
	if err != nil {
		return nil, err
	}
	e.service, e.readAt = service, began
	e.expiry.Reset(forgetAfter)
	return service, nil
}

func (p *Proxy) read(ctx context.Context, e *entry) (*Service, error) {
	run, err := p.store.Run(ctx, e.runID)
	if err == nil {
		err = checkServes(run)
	}
	if err != nil {
		return nil, err
	}
	service := &Service{proxy: p, run: run, turn: &e.turn}
	if err := json.Unmarshal([]byte(run.Config), &service.config); err != nil {
		return nil, fmt.Errorf("read the configuration of run %s: %w", run.ID, err)
	}
	jobs, err := p.store.LiveJobs(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		if !job.Ready {
			continue
		}
		found := e.service.replica(job.ID)
		if found == nil {
			if found, err = p.newReplica(ctx, job); err != nil {
				return nil, err
			}
		}
		service.ready = append(service.ready, found)
	}
	return service, nil
}

func (s *Service) replica(jobID string) *replica {
	if s == nil {
		return nil
	}
	for _, r := range s.ready {
		if r.job.ID == jobID {
			return r
		}
	}
	return nil
}
