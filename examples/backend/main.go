// Command backend is a custom backend that needs no account: each machine that it rents out is an sshd
// on this computer's loopback, with a folder of its own. Jobs run as you, so use it only to try things.
// To rent real machines, keep the five methods and have them call your provider.
//
// List it in server.yml, and restart berthd:
//
//	projects:
//	  - name: main
//	    backends:
//	      - {type: custom, name: loopback, task_queue: loopback}
//
// Then, as a server admin on berthd's machine, start it and apply a fleet that has `nodes: 0..2`:
//
//	eval "$(berth temporal env)"
//	go run ./examples/backend
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/worker"
)

const capacity = 2

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	w, err := worker.New(ctx, "loopback")
	if err != nil {
		return err
	}
	b := &loopback{machines: map[string]*sshd{}}
	defer b.close()
	w.Backend(b)
	return w.Run(ctx)
}

// loopback is its own provider, so its machines end with it. A real backend remembers nothing, and asks its provider.
type loopback struct {
	mu sync.Mutex
	// machines are by name, which is also their ID.
	machines map[string]*sshd
}

func (b *loopback) Offers(context.Context, backend.Query) ([]backend.Offer, error) {
	return []backend.Offer{{Region: "here", InstanceType: "sshd", CPUs: 2, MemoryGB: 8, DiskGB: 100, Price: 0.01, Available: true}}, nil
}

func (b *loopback) Create(ctx context.Context, request backend.CreateRequest) (backend.Machine, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.machines) >= capacity {
		return backend.Machine{}, backend.Errorf(backend.NoCapacity, "all %d machines are rented", capacity)
	}
	server, err := startSSHD(ctx, request.SSHPublicKey)
	if err != nil { // the kind promises that nothing was made; without one, Berth would look for a machine
		return backend.Machine{}, backend.Errorf(backend.Invalid, "start sshd: %w", err)
	}
	b.machines[request.Name] = server
	return b.describe(request.Name), nil
}

func (b *loopback) Get(_ context.Context, ref backend.Ref) (backend.Machine, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.describe(ref.ID), nil
}

func (b *loopback) List(_ context.Context, filter backend.Filter) ([]backend.Machine, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var found []backend.Machine
	for name := range b.machines {
		if filter.Matches(name) {
			found = append(found, b.describe(name))
		}
	}
	return found, nil
}

func (b *loopback) Delete(_ context.Context, ref backend.Ref) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if server := b.machines[ref.ID]; server != nil {
		server.stop()
		delete(b.machines, ref.ID)
	}
	return nil
}

func (b *loopback) describe(name string) backend.Machine {
	server := b.machines[name]
	if server == nil {
		return backend.Machine{ID: name, State: backend.Gone}
	}
	machine := backend.Machine{ID: name, Name: name, State: backend.Running, SSHHost: "127.0.0.1", SSHPort: server.port, SSHUser: server.user}
	if server.exited() {
		machine.State, machine.Message = backend.Failed, "its sshd has exited"
	}
	return machine
}

func (b *loopback) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, server := range b.machines {
		server.stop()
	}
}
