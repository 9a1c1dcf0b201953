package broker

import (
	"strconv"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

func noticeFor(key placement.Key, seq int, lease int64, message string) wire.RunNotice {
	ref := wire.LeaseRef{Replica: key.Replica, Seq: seq, Lease: lease}
	return wire.RunNotice{RunID: key.Run, Notice: wire.Notice{LeaseRef: ref, Message: message}}
}

func (b *broker) announceDenial(denial placement.Denial) {
	b.Outbox = append(b.Outbox, wire.Action{Deny: new(noticeFor(denial.Key, denial.Seq, 0, denial.Message))})
}

// announceEviction tells the run of a lease that is marked as evicting to stop.
func (b *broker) announceEviction(id int64) {
	lease, held := b.State.Lease(id)
	if !held {
		return
	}
	message := "It was preempted by a run of higher priority"
	switch {
	case lease.EvictedBecause == placement.Reclaimed:
		message = "It was borrowing GPUs, which a run within its quota needs"
	case lease.EvictedBecause == placement.OverBudget:
		message = "A budget that it draws on is spent"
	case lease.EvictedFor == placement.Key{}:
		message = "Its host" + b.drainedHostOf(lease) + " was drained"
	}
	notice := noticeFor(lease.Request.Key, lease.Request.Seq, id, message)
	notice.Cause = lease.EvictedBecause
	for _, node := range lease.Nodes {
		if host, _ := b.State.Host(node.Host); host.Health.Stops(node) {
			notice.Message, notice.HostFault = "A GPU that it has on "+host.Name+" is out of service: "+host.FindingsFor(lease.Request.Project), true
		}
	}
	b.Outbox = append(b.Outbox, wire.Action{Evict: &wire.Eviction{RunNotice: notice, For: lease.EvictedFor}})
}

// drainedHostOf is a space and the name of the lease's first host that takes no new work, or empty.
func (b *broker) drainedHostOf(lease placement.Lease) string {
	for _, node := range lease.Nodes {
		if host, known := b.State.Host(node.Host); known && host.Status != placement.Ready {
			return " " + host.Name
		}
	}
	return ""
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
