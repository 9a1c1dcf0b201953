package broker

import (
	"slices"
	"strconv"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// hostRest is how long a host is set aside after it failed a provision.
const hostRest = 10 * time.Second

// maxTogether bounds the leases of one activity, and with that the logins that it may ask of its host at once.
const maxTogether = 8

// provision starts a lease's Provision activity, unless it is running.
func (b *broker) provision(id int64) {
	lease, held := b.State.Lease(id)
	if !held || b.provisions[id] != nil {
		return
	}
	summary := "run " + lease.Request.Key.Run + " at priority " + strconv.Itoa(lease.Request.Priority) + " on " + b.hostNames(lease)
	in := b.provisioning(lease)
	b.provisions[id] = call.Start(b.Loop, call.Brief(summary), wire.Provision, in, func(result wire.Provisioned, err error) {
		b.onProvisioned(in.Lease, result, err)
	})
}

func (b *broker) provisioning(lease placement.Lease) wire.Provisioning {
	lease.Request.Shape = nil
	return wire.Provisioning{BrokerEpoch: b.brokerEpoch(), Lease: lease}
}

// provisionGrants starts the activities of a pass's leases. Only those on one host share an activity, so a slow host delays no other grant.
func (b *broker) provisionGrants(grants []placement.Grant) {
	var groups [][]wire.Provisioning
	open := map[string]int{}
	for _, grant := range grants {
		lease, held := b.State.Lease(grant.Lease)
		if !held {
			continue
		}
		host, alone := lease.Nodes[0].Host, len(lease.Nodes) > 1
		if i, found := open[host]; found && !alone && len(groups[i]) < maxTogether && workflow.GetVersion(b.Ctx, "provision-all", workflow.DefaultVersion, 1) == 1 {
			groups[i] = append(groups[i], b.provisioning(lease))
			continue
		}
		if !alone {
			open[host] = len(groups)
		}
		groups = append(groups, []wire.Provisioning{b.provisioning(lease)})
	}
	for _, group := range groups {
		if len(group) == 1 {
			b.provision(group[0].Lease.ID)
		} else {
			b.provisionTogether(group)
		}
	}
}

// provisionTogether lets each lease be abandoned by itself. The activity is cancelled with the last.
func (b *broker) provisionTogether(group []wire.Provisioning) {
	summary := strconv.Itoa(len(group)) + " runs on " + b.hostNames(group[0].Lease)
	awaited := map[int64]bool{}
	abandon := call.Start(b.Loop, call.Brief(summary), wire.ProvisionAll, group, func(results []wire.Provisioned, err error) {
		for i, in := range group {
			switch {
			case !awaited[in.Lease.ID]:
			case err != nil:
				b.onProvisioned(in.Lease, wire.Provisioned{}, err)
			default:
				b.onProvisioned(in.Lease, results[i], nil)
			}
		}
	})
	for _, in := range group {
		awaited[in.Lease.ID] = true
		b.provisions[in.Lease.ID] = func() {
			if delete(awaited, in.Lease.ID); len(awaited) == 0 {
				abandon()
			}
		}
	}
}

func (b *broker) onProvisioned(lease placement.Lease, result wire.Provisioned, err error) {
	b.endProvision(lease.ID)
	switch {
	case err != nil:
		b.failure = err
	case result.Superseded != nil:
		if result.Superseded.Key != lease.Request.Key {
			b.dropPoint(lease)
		}
		b.onDemand(*result.Superseded)
	case result.Withdrawn:
		b.withdraw(lease.ID, result.Failed)
		for _, host := range result.Unwell {
			b.updateHost(b.asKnown(host))
		}
	case lease.SweepSeq > 0:
		if latest, _ := b.State.Lease(lease.ID); latest.Evicting { // there may have been no run to tell at the time
			b.announceEviction(lease.ID)
		}
	}
}

// dropPoint frees the lease of a point that will never be made, and takes the request that it answered out of the queue.
func (b *broker) dropPoint(lease placement.Lease) {
	b.State.RemoveLease(lease.ID, b.Now())
	if sweep, _ := b.State.Request(lease.SweepKey()); sweep.Seq <= lease.SweepSeq {
		b.State.Dequeue(lease.SweepKey())
	}
	b.stale = true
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
		b.updateHost(b.asKnown(host))
		// One that was only drained or being checked, as at each start of berthd, is wanted as soon as it is ready.
		if host.Status != placement.Booting && host.Status != placement.Draining {
			b.State.SetHostAside(host.ID, now.Add(hostRest), now)
		}
	}
	b.stale = true
}
