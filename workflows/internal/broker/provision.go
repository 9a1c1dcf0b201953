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
	lease, held := b.Plan.Lease(id)
	if !held || b.provisions[id] != nil {
		return
	}
	summary := "run " + lease.Request.Key.Run + " at priority " + strconv.Itoa(lease.Request.Priority) + " on " + b.hostNames(lease)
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
	b.Plan.Requeue(id, now)
	for _, host := range failed {
		b.updateHost(host)
		// One that was only drained or being checked, as at each start of berthd, is wanted as soon as it is ready.
		if host.Status != placement.Booting && host.Status != placement.Draining {
			b.Plan.SetHostAside(host.ID, now.Add(hostRest), now)
		}
	}
	b.stale = true
}

func noticeFor(request placement.Request, lease int64, message string) *wire.RunNotice {
	ref := wire.LeaseRef{Replica: request.Key.Replica, Seq: request.Seq, Lease: lease}
	return &wire.RunNotice{RunID: request.Key.Run, Notice: wire.Notice{LeaseRef: ref, Message: message}}
}

func (b *broker) deny(request placement.Request, message string) {
	b.Outbox = append(b.Outbox, wire.Action{Deny: noticeFor(request, 0, message)})
}

func (b *broker) evict(id int64, preemptor placement.Key, message string) {
	if lease, held := b.Plan.Lease(id); held && !lease.Evicting {
		b.Plan.MarkEvicting(id, preemptor)
		b.Outbox = append(b.Outbox, wire.Action{Evict: noticeFor(lease.Request, id, message)})
	}
}

// dispatch sends the actions one batch at a time, so that a machine is recorded before it is retired.
func (b *broker) dispatch() {
	if b.abandonDispatch != nil || len(b.Outbox) == 0 {
		return
	}
	batch := wire.ActionBatch{BrokerEpoch: b.brokerEpoch(), Actions: b.Outbox[:min(len(b.Outbox), maxOutstanding)]}
	summary := "denials, evictions, rentals and returns: " + strconv.Itoa(len(batch.Actions))
	b.abandonDispatch = call.Start(b.Loop, call.Brief(summary), wire.Dispatch, batch, func(_ wire.None, err error) {
		if err != nil {
			b.failure = err
			return
		}
		b.abandonDispatch, b.Outbox = nil, b.Outbox[len(batch.Actions):]
	})
}
