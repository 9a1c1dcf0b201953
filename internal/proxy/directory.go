// Package proxy passes HTTP requests to the ready replicas of services. It checks no rights.
package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/metrics"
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
	log       *log.Logger
	buckets   buckets
	tidying   rate.Sometimes

	mu       sync.Mutex
	entries  map[address]*entry
	catalogs map[string]*catalog
}

// New returns a proxy.
func New(s *store.Store, hosts Hosts) *Proxy {
	p := &Proxy{
		store: s, hosts: hosts, transport: newTransport(), entries: map[address]*entry{}, catalogs: map[string]*catalog{},
		log:     slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		tidying: rate.Sometimes{Interval: time.Minute},
	}
	if s.Shared() {
		p.buckets.shared = s
	}
	return p
}

type address struct{ project, run string }

// entry keeps one active run's Service current, and counts its requests.
type entry struct {
	proxy    *Proxy
	runID    string
	changed  <-chan struct{}
	expiry   *time.Timer
	observer metrics.Service
	// held counts the requests that wait for a ready replica.
	held atomic.Int64

	mu      sync.Mutex
	service *Service
	readAt  time.Time
	// news is closed and replaced when the service has been read again, or has ended.
	news chan struct{}
	// replicas are those that are ready or still have requests, by their jobs' IDs.
	replicas map[string]*replica
	turn     uint64
	// meter is nil while the service is quiet.
	meter *meter
}

// Service is a service as it was at one moment.
type Service struct {
	entry  *entry
	run    store.Run
	config spec.Run
	// ready are the replicas that take traffic.
	ready []*replica
}

// Open reports whether the service asks for no token.
func (s *Service) Open() bool { return !s.config.AuthOrDefault() }

// Run is the service's row.
func (s *Service) Run() store.Run { return s.run }

// Service finds an active service by name or ID. An ID needs no project.
func (p *Proxy) Service(ctx context.Context, project, run string) (*Service, error) {
	at := address{project, run}
	p.mu.Lock()
	e := p.entries[at]
	p.mu.Unlock()
	if e != nil {
		service, err := e.current(ctx)
		if refusal.KindOf(err) == 0 {
			return service, err
		}
		p.forget(e) // the name may be a newer run's by now
	}
	row, err := p.findRun(ctx, at)
	if err == nil {
		err = checkServes(row)
	}
	if err != nil {
		return nil, err
	}
	return p.remember(at, row).current(ctx)
}

func (p *Proxy) findRun(ctx context.Context, at address) (store.Run, error) {
	if at.project == "" {
		return p.store.Run(ctx, at.run)
	}
	return p.store.FindRun(ctx, at.project, at.run)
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

// remember gives every address of a run the same entry.
func (p *Proxy) remember(at address, run store.Run) *entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	byID := address{run: run.ID}
	e := p.entries[byID]
	if e == nil {
		changed, unsubscribe := p.store.Subscribe(store.RunTopic(run.ID))
		e = &entry{
			proxy: p, runID: run.ID, changed: changed, observer: metrics.ObserveService(run.Project, run.Name),
			news: make(chan struct{}), replicas: map[string]*replica{},
		}
		e.expiry = time.AfterFunc(forgetAfter, func() {
			p.forget(e)
			unsubscribe()
		})
	}
	p.entries[at], p.entries[byID] = e, e
	return e
}

func (p *Proxy) forget(e *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.entries, func(_ address, other *entry) bool { return other == e })
}

func (e *entry) current(ctx context.Context) (*Service, error) {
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
	service, err := e.read(ctx)
	if err != nil && refusal.KindOf(err) == 0 {
		return nil, err
	}
	close(e.news)
	if e.news = make(chan struct{}); err != nil {
		return nil, err
	}
	e.adopt(service)
	e.readAt = began
	e.expiry.Reset(forgetAfter)
	return service, nil
}

func (e *entry) adopt(service *Service) {
	e.service = service
	for id, r := range e.replicas {
		if r.ready = false; r.inFlight == 0 {
			delete(e.replicas, id)
		}
	}
	for _, r := range service.ready {
		r.ready, e.replicas[r.job.ID] = true, r
	}
}

func (e *entry) read(ctx context.Context) (*Service, error) {
	run, err := e.proxy.store.Run(ctx, e.runID)
	if err == nil {
		err = checkServes(run)
	}
	if err != nil {
		return nil, err
	}
	service := &Service{entry: e, run: run}
	if err := json.Unmarshal([]byte(run.Config), &service.config); err != nil {
		return nil, fmt.Errorf("read the configuration of run %s: %w", run.ID, err)
	}
	jobs, err := e.proxy.store.LiveJobs(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		if !job.Ready {
			continue
		}
		found := e.replicas[job.ID]
		if found == nil {
			if found, err = e.proxy.newReplica(ctx, job); err != nil {
				return nil, err
			}
		}
		service.ready = append(service.ready, found)
	}
	return service, nil
}
