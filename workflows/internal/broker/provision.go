package broker

import (
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// hostRest is how long a host is set aside after it failed a provision.
const hostRest = 10 * time.Second

// provision starts a lease's Provision activity, unless it is running. Each runs by itself, so a slow host delays no other grant.
func (b *broker) provision(id int64) {
	lease, held := b.State.Lease(id)
	if !held || b.provisions[id] != nil {
		return
	}
	summary := "run " + lease.Request.Key.Run + " at priority " + strconv.Itoa(lease.Request.Priority) + " on " + b.hostNames(lease)
	lease.Request.Shape = nil
	in := wire.Provisioning{BrokerEpoch: b.brokerEpoch(), Lease: lease}
	b.provisions[id] = call.Start(b.Loop, call.Brief(summary), wire.Provision, in, func(result wire.Provisioned, err error) {
		b.endProvision(id)
		switch {
		case err != nil:
			b.failure = err
		case result.Superseded != nil:
			b.onDemand(*result.Superseded)
		case result.Withdrawn:
			b.withdraw(id, result.Failed)
			b.onCapacity(wire.Holdings{Hosts: result.Unwell})
		}
	})
}

func (b *broker) endProvision(id int64) {
	if abandon := b.provisions[id]; abandon != nil {
		abandon()
		delete(b.provisions, id)
	}
	b.Provisioning = slices.DeleteFunc(b.Provisioning, func(other int64) bool { return other == id })
}

// withdraw frees a lease that was never granted. Its run keeps its place in the queue.
func (b *broker) withdraw(id int64, failed []wire.HostUpdate) {
	now := b.Now()
	b.State.Requeue(id, now)
	for _, host := range failed {
		b.updateHost(host)
		// One that was only drained or being checked, as at each start of berthd, is wanted as soon as it is ready.
		if host.Status != placement.Booting && host.Status != placement.Draining {
			b.State.SetHostAside(host.ID, now.Add(hostRest), now)
		}
	}
	b.stale = true
}
