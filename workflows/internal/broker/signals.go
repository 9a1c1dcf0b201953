package broker

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

func (b *broker) listen() {
	call.On(b.Loop, wire.Request, b.onDemand)
	call.On(b.Loop, wire.Release, b.onDemand)
	call.On(b.Loop, wire.RunPriority, b.onPriority)
	call.On(b.Loop, wire.Restarted, b.onRestarted)
	call.On(b.Loop, wire.Capacity, b.onCapacity)
	call.On(b.Loop, wire.Reattach, b.onReattach)
	call.On(b.Loop, wire.Reload, func(wire.None) { b.failure = cmp.Or(b.failure, errReload) })
}

// onReattach repeats the activities in flight, since the process that had them may have died.
func (b *broker) onReattach(wire.None) {
	for _, id := range workflow.DeterministicKeys(b.provisions) {
		b.provisions[id]()
		delete(b.provisions, id)
		b.provision(id)
	}
	if b.abandonDispatch != nil {
		b.abandonDispatch()
		b.abandonDispatch = nil
	}
	b.abandonSearch()
}

// onDemand keeps whichever of a replica's messages has the highest sequence number.
func (b *broker) onDemand(demand wire.Demand) {
	key := demand.Key
	lease, leased := b.State.LeaseOf(key)
	waiting, queued := b.State.Request(key)
	if leased && demand.Seq == lease.Request.Seq {
		b.provision(lease.ID) // the run still asks, so it may have missed its grant
	}
	if demand.Seq <= max(lease.Request.Seq, waiting.Seq, int(b.Released.get(key.String()))) {
		return
	}
	priority := b.priorityOf(key.Run) // before what knows it is removed
	if request := demand.Request; request != nil && request.Sweep != nil {
		if ofSweep := b.priorityOf(request.Sweep.ID); ofSweep.Version > priority.Version {
			priority = ofSweep
		}
	}
	if leased {
		b.endProvision(lease.ID)
		b.State.RemoveLease(lease.ID, b.Now())
	}
	b.State.Dequeue(key)
	b.stale = true
	if demand.Request == nil || demand.Request.Shape == nil || !b.serves(demand.Request.Project) {
		b.Released.put(key.String(), int64(demand.Seq))
		return
	}
	if !leased && !queued {
		b.arrivals = append(b.arrivals, key)
	}
	request := *demand.Request
	request.Project, request.PriorityVersion = cmp.Or(request.Project, b.project), demand.PriorityVersion
	if b.pooled() {
		request.Shape = request.Shape.InPool(request.Project)
	}
	if priority.Version > request.PriorityVersion {
		request.Priority, request.PriorityVersion = priority.Value, priority.Version
	} else if priority.Version < request.PriorityVersion {
		b.onPriority(wire.NewPriority{RunID: key.Run, Priority: wire.Priority{Value: request.Priority, Version: request.PriorityVersion}})
	}
	b.State.Enqueue(request)
}

// priorityOf is the latest priority that the broker knows a run to have.
func (b *broker) priorityOf(run string) wire.Priority {
	keys := b.State.Keys(run)
	if len(keys) == 0 {
		return b.Priorities.get(run)
	}
	request, waiting := b.State.Request(keys[0])
	if !waiting {
		lease, _ := b.State.LeaseOf(keys[0])
		request = lease.Request
	}
	return wire.Priority{Value: request.Priority, Version: request.PriorityVersion}
}

func (b *broker) onPriority(change wire.NewPriority) {
	if change.Priority.Version <= b.priorityOf(change.RunID).Version {
		return
	}
	b.Priorities.put(change.RunID, change.Priority)
	b.State.SetPriority(change.RunID, change.Priority.Value, change.Priority.Version)
	b.stale = true
}

func (b *broker) onRestarted(lease int64) {
	b.State.Restart(lease, b.Now())
	b.stale = true
}

func (b *broker) onCapacity(holdings wire.Holdings) {
	if !b.serves(holdings.Project) {
		return
	}
	if b.pooled() {
		holdings = holdings.InPool()
	}
	for _, update := range holdings.Fleets {
		b.updateFleet(update)
	}
	for _, update := range holdings.Hosts {
		b.updateHost(update)
	}
}

func (b *broker) updateFleet(update wire.FleetUpdate) {
	name := "fleet/" + update.Name
	if known, _ := b.State.Fleet(update.Name); update.Version <= max(known.Version, b.Removed.get(name)) {
		return
	}
	b.stale = true
	b.abandonSearch()
	if update.Gone {
		b.State.RemoveFleet(update.Name)
		b.Removed.put(name, update.Version)
		return
	}
	b.State.PutFleet(update.Fleet)
}

func (b *broker) updateHost(update wire.HostUpdate) {
	known, _ := b.State.Host(update.ID)
	if update.Version <= max(known.Version, b.Removed.get(update.ID)) {
		return
	}
	b.stale = true
	if update.Avoid != "" && known.Status == placement.Booting {
		b.rentalFailed(known, update.Avoid)
	}
	if update.Gone {
		b.State.RemoveHost(update.ID)
		b.Removed.put(update.ID, update.Version)
		return
	}
	if known.Status == placement.Retiring {
		update.Status = placement.Retiring // the instance has yet to hear of it
	}
	b.State.PutHost(update.Host, b.Now())
	if update.Evict {
		b.evictFrom(update.ID)
	}
	b.evictFromBadGPUs(update.Host)
	if update.Status == placement.Unhealthy && known.Status != placement.Unhealthy && known.OfferKey != "" {
		b.setOfferAside(known.OfferKey)
	}
}

func (b *broker) evictFrom(host string) {
	for _, lease := range b.State.LeasesOn(host) {
		b.evict(lease)
	}
}

func (b *broker) evictFromBadGPUs(host placement.Host) {
	if len(host.Health.StopGPUs) == 0 {
		return
	}
	for _, lease := range b.State.LeasesOn(host.ID) {
		if host.Health.Stops(lease.Nodes[lease.RankOn(host.ID)]) {
			b.evict(lease)
		}
	}
}

// evict interrupts a run because of its host.
func (b *broker) evict(lease placement.Lease) {
	if !lease.Evicting && !lease.Request.Shape.IgnoreDrain {
		b.State.MarkEvicting(placement.Eviction{Lease: lease.ID})
		b.announceEviction(lease.ID)
	}
}
