package broker

import (
	"strconv"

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
	b.quotes.outdate()
}

func keyName(key placement.Key) string { return key.Run + "/" + strconv.Itoa(key.Replica) }

// onDemand keeps whichever of a replica's messages has the highest sequence number.
func (b *broker) onDemand(demand wire.Demand) {
	key := demand.Key
	lease, leased := b.Plan.LeaseOf(key)
	waiting, queued := b.Plan.Request(key)
	if leased && demand.Seq == lease.Request.Seq {
		b.provision(lease.ID) // the run still asks, so it may have missed its grant
	}
	if demand.Seq <= max(lease.Request.Seq, waiting.Seq, int(b.Released.get(keyName(key)))) {
		return
	}
	if leased {
		b.endProvision(lease.ID)
		b.Plan.RemoveLease(lease.ID, b.Now())
	}
	b.Plan.Dequeue(key)
	b.stale = true
	switch {
	case demand.Request == nil || demand.Request.Shape == nil:
		b.Released.put(keyName(key), int64(demand.Seq))
		if _, changed := b.Priorities[key.Run]; changed && len(b.Plan.Keys(key.Run)) == 0 {
			delete(b.Priorities, key.Run) // its next request carries the priority
		}
	case !leased && !queued && b.Plan.EncodedSize() > maxStateSize:
		b.deny(*demand.Request, "The project's queue is full; submit it again when fewer runs are waiting")
	default:
		b.enqueue(*demand.Request, demand.PriorityVersion)
	}
}

func (b *broker) enqueue(request placement.Request, priorityVersion int) {
	b.onPriority(wire.NewPriority{RunID: request.Key.Run, Priority: wire.Priority{Value: request.Priority, Version: priorityVersion}})
	if later, changed := b.Priorities[request.Key.Run]; changed {
		request.Priority = later.Value
	}
	b.Plan.Enqueue(request)
}

func (b *broker) onPriority(change wire.NewPriority) {
	if change.Priority.Version <= b.Priorities[change.RunID].Version {
		return
	}
	if b.Priorities == nil {
		b.Priorities = map[string]wire.Priority{}
	}
	b.Priorities[change.RunID] = change.Priority
	b.Plan.SetPriority(change.RunID, change.Priority.Value)
	b.stale = true
}

func (b *broker) onRestarted(lease int64) {
	b.Plan.Restart(lease, b.Now())
	b.stale = true
}

func (b *broker) onCapacity(holdings wire.Holdings) {
	for _, update := range holdings.Fleets {
		b.updateFleet(update)
	}
	for _, update := range holdings.Hosts {
		b.updateHost(update)
	}
}

func (b *broker) updateFleet(update wire.FleetUpdate) {
	name := "fleet/" + update.Name
	if known, _ := b.Plan.Fleet(update.Name); update.Version <= max(known.Version, b.Removed.get(name)) {
		return
	}
	b.stale = true
	b.quotes.outdate()
	if update.Gone {
		b.Plan.RemoveFleet(update.Name)
		b.Removed.put(name, update.Version)
		return
	}
	b.Plan.PutFleet(update.Fleet)
}

func (b *broker) updateHost(update wire.HostUpdate) {
	known, _ := b.Plan.Host(update.ID)
	if update.Version <= max(known.Version, b.Removed.get(update.ID)) {
		return
	}
	b.stale = true
	if update.Avoid != "" && known.Status == placement.Booting {
		b.rentalFailed(known, update.Avoid)
	}
	if update.Gone {
		b.Plan.RemoveHost(update.ID)
		b.Removed.put(update.ID, update.Version)
		return
	}
	if known.Status == placement.Retiring {
		update.Status = placement.Retiring // the instance has yet to hear of it
	}
	b.Plan.PutHost(update.Host, b.Now())
	if update.Evict {
		b.evictFrom(update.ID)
	}
}

func (b *broker) evictFrom(id string) {
	host, _ := b.Plan.Host(id)
	for _, lease := range b.Plan.LeasesOn(id) {
		b.evict(lease.ID, placement.Key{}, "Its host "+host.Name+" was drained")
	}
}
