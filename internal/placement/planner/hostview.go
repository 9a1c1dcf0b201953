package planner

import (
	"slices"
	"time"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/internal/placement/state"
)

// HostView is a host as one pass sees and uses it up.
type HostView struct {
	// The fields that the inner loops read come first, so that they share a cache line.

	// Usable hosts take leases now, and Booting ones will.
	Usable, Booting bool
	// testable hosts take the leases of runs with ignore_drain.
	testable bool
	// Planned hosts do not exist yet, and Retired ones are being given back.
	Planned, Retired bool
	// likePrevious means that it has the same hardware and software as the host before it at its site. A shape that does not
	// name hosts then fits both or neither, which spares a check for each host of a uniform fleet.
	likePrevious bool
	// free blocks are neither leased nor held. Freeing ones belong to evicted leases and are not yet promised.
	free, freeing int
	// room measures what is free: its GPUs, or its CPUs if it has no GPU. Any free GPU counts for more than all CPUs.
	room int64
	// price, which is the Host's, and then index break ties between hosts.
	price float64
	index int

	*placement.Host
	Site        *Site
	Allocations []state.Allocation
	// aside are the blocks that would be free but for the host's health.
	aside int
	// lent is how many blocks its borrowers had when the pass began.
	lent int
	// openFor is the time until its ClosesAt.
	openFor time.Duration
	// Held are the room that is held for waiting runs.
	Held []heldRoom
	// Reservation is the hold on the whole host, if any.
	Reservation *reservation
	// changes counts this pass's changes to it, so that what was worked out about it can be kept.
	changes int
	// ends are its allocations in the order that they will leave, once asked for.
	ends []departure
	// victims are its allocations that may be preempted, once asked for.
	victims []victimShare
}

// heldRoom is the part of a host that is held for a waiting request.
type heldRoom struct {
	By placement.Key
	fit.Share
}

// reservation keeps a host for a waiting request, which is due to start there at start.
type reservation struct {
	By    placement.Key
	start int64
}

// countBlocks goes block by block, because leases from before a host was split anew can overlap.
func (p *Pass) countBlocks(h *HostView) {
	owners := p.blockOwners(h)
	for _, owner := range owners {
		switch owner {
		case 0:
			h.free++
		case ownedByEvicted:
			h.freeing++
		case setAside:
			h.aside++
		}
	}
}

const (
	ownedByEvicted = 1 << iota
	ownedByRunning
	setAside
)

// blockOwners says who has each block. The result is good until the next call.
func (p *Pass) blockOwners(h *HostView) []uint8 {
	p.scratch = append(p.scratch[:0], make([]uint8, max(h.Blocks, 0))...)
	for i := range h.Allocations {
		t, owner := &h.Allocations[i], uint8(ownedByRunning)
		if t.Evicting || p.evicts(t.Lease) {
			owner = ownedByEvicted
		}
		for _, b := range t.Blocks {
			if b >= 0 {
				p.scratch[b] |= owner
			}
		}
	}
	h.setBlocksAside(p.scratch)
	return p.scratch
}

// Evicting reports whether a lease has been told to stop, or will be by this pass.
func (p *Pass) Evicting(l *placement.Lease) bool {
	return l.Evicting || p.evicts(l)
}

func (p *Pass) evicts(l *placement.Lease) bool { return len(p.evicted) > 0 && p.evicted[l] }

// touch follows every change to what is free on the host.
func (h *HostView) touch() {
	h.changes++
	h.ends, h.victims = nil, nil
	if h.GPUs > 0 {
		h.room = int64(h.free*h.GPUsPerBlock()) << 32
	} else {
		h.room = int64(h.free*h.CPUs) << 8 / int64(max(h.Blocks, 1))
	}
}

// idle reports whether nothing runs on the host and nobody is counting on it.
func (h *HostView) idle() bool {
	return len(h.Held) == 0 && h.Reservation == nil && len(h.Allocations) == 0
}

// clash is a port in both lists, or zero.
func clash(a, b []int) int {
	for _, port := range a {
		if slices.Contains(b, port) {
			return port
		}
	}
	return 0
}

// Binds is one of ports that an allocation has on the host's network, or zero.
func (h *HostView) Binds(t *state.Allocation, ports []int) int {
	if len(ports) == 0 {
		return 0
	}
	port := clash(ports, t.Group().Ports)
	if port == 0 {
		return 0
	}
	shape := t.Lease.Request.Shape
	// If the host or fleet changed since, how the allocation was started is unknown: assume the worst.
	if mode, why := launch.ModeOn(shape, h.Host, &h.Site.Fleet.Fleet); why == launch.NoObstacle && !launch.OnHostNetwork(shape, h.Host, &h.Site.Fleet.Fleet, mode) {
		return 0
	}
	return port
}

// BoundPort is one of ports that some allocation has, or zero.
func (h *HostView) BoundPort(ports []int) int {
	for i := range h.Allocations {
		if port := h.Binds(&h.Allocations[i], ports); port != 0 {
			return port
		}
	}
	return 0
}

func (h *HostView) portClaimed(ports []int) bool {
	return len(ports) > 0 && slices.ContainsFunc(h.Held, func(c heldRoom) bool { return clash(ports, c.Ports) != 0 })
}

// HasRoom reports whether a share is there for the taking, reservations aside.
func (h *HostView) HasRoom(s *fit.Share) bool {
	return (h.free >= s.Blocks || s.AnyBlock && h.free+h.aside >= s.Blocks) && (len(s.Ports) == 0 || h.BoundPort(s.Ports) == 0 && !h.portClaimed(s.Ports))
}

// Admits reports whether the host's reservation, if any, lets in a run that would end at a time.
func (h *HostView) Admits(end int64) bool {
	return h.Reservation == nil || h.Reservation.start != placement.Never && end <= h.Reservation.start
}

// unleased counts a host's blocks that no lease has, held or not.
func (p *Pass) unleased(h *HostView) int {
	if len(h.Held) == 0 {
		return h.free
	}
	n := 0
	for _, owner := range p.blockOwners(h) {
		n += int(bit(owner == 0))
	}
	return n
}
