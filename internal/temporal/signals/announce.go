package signals

import (
	"context"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

const (
	// hostsPerSignal keeps a signal about hosts far below Temporal's 2 MB.
	hostsPerSignal = 250
	// announceDeadline bounds one signal, which no single caller's context may end.
	announceDeadline = 10 * time.Second
)

// AnnounceAll tells the broker of fleets and of any number of hosts, in as many signals as that takes.
func (c *Client) AnnounceAll(ctx context.Context, project string, holdings wire.Holdings) error {
	for {
		count := min(len(holdings.Hosts), hostsPerSignal)
		err := ToBroker(ctx, c, project, wire.Capacity, wire.Holdings{Project: project, Fleets: holdings.Fleets, Hosts: holdings.Hosts[:count]})
		if holdings = (wire.Holdings{Hosts: holdings.Hosts[count:]}); err != nil || len(holdings.Hosts) == 0 {
			return err
		}
	}
}

// Announce tells the broker how an instance stands. Those that are announced while a signal is under way share the
// next one. A workflow takes one signal at a time, so the hosts of a large fleet would otherwise time out in that line.
func (c *Client) Announce(ctx context.Context, instance store.Instance) error {
	line, _ := c.announcers.LoadOrStore(instance.Project, &announcer{})
	return line.(*announcer).announce(ctx, inventory.Host(instance), func(hosts []wire.HostUpdate) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), announceDeadline)
		defer cancel()
		return ToBroker(ctx, c, instance.Project, wire.Capacity, wire.Holdings{Project: instance.Project, Hosts: hosts})
	})
}

// announcer sends one project's batches, one at a time.
type announcer struct {
	sending sync.Mutex
	// mu guards open, the batch that has not been sent yet.
	mu   sync.Mutex
	open *hostBatch
}

type hostBatch struct {
	hosts []wire.HostUpdate
	// err is set before sent is closed.
	sent chan struct{}
	err  error
}

// announce returns once a batch with the host has been sent.
func (a *announcer) announce(ctx context.Context, host wire.HostUpdate, send func([]wire.HostUpdate) error) error {
	a.mu.Lock()
	if a.open == nil || len(a.open.hosts) == hostsPerSignal {
		a.open = &hostBatch{sent: make(chan struct{})}
		go a.flush(a.open, send)
	}
	batch := a.open
	batch.hosts = append(batch.hosts, host)
	a.mu.Unlock()
	select {
	case <-batch.sent:
		return batch.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *announcer) flush(batch *hostBatch, send func([]wire.HostUpdate) error) {
	a.sending.Lock()
	defer a.sending.Unlock()
	a.mu.Lock()
	if a.open == batch {
		a.open = nil
	}
	a.mu.Unlock()
	batch.err = send(batch.hosts)
	close(batch.sent)
}
